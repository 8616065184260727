"""A real Chromium, kept on loopback. The whole run shares it, and each test has a profile of its own in it."""

import shutil
import subprocess

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.waiting import wait_until

_FLAGS = [
    "--headless",
    "--no-sandbox",  # as Playwright starts it: a container has no user namespaces
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-gpu",
    "--disable-features=InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup",  # pages of its own, for each window
    "--remote-debugging-port=0",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def chromium_url(tmp_path_factory):
    """Each test has its own event loop, which a browser that Playwright had launched would not outlive."""
    folder = tmp_path_factory.mktemp("chromium")
    command = [shutil.which("chromium") or "chromium", f"--user-data-dir={folder}", *_FLAGS]
    announced = folder / "DevToolsActivePort"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: announced.exists() and "\n" in announced.read_text())
            yield f"http://127.0.0.1:{announced.read_text().split()[0]}"
        finally:
            process.terminate()


@pytest.fixture
async def page(chromium_url):
    """A tab. A script's error, a breach of the security policy or a request to another host fails the test."""
    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium_url)
        profile = await browser.new_context(
            viewport={"width": 1280, "height": 800},
            locale="es-UY",
            permissions=["clipboard-read", "clipboard-write"],
            reduced_motion="reduce",  # with no GPU, a pulsing dot takes much of a core
        )
        faults = []
        profile.on("weberror", lambda fault: faults.append(fault.error))
        profile.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        profile.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield await profile.new_page()
        await profile.close()
    assert faults == []
