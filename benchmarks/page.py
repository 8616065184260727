"""What the page script costs a page: the CPU time of Chromium's tab, with the script and without it."""

import gzip
import shutil
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from starlette.responses import Response
from starlette.routing import Mount, Route, Router
from starlette.types import Message, Receive, Scope, Send

from examples.shop.app import create_app
from examples.shop.database import create_database
from examples.shop.server import HOST, serving
from tabmate.runtime.ports import claimable_port
from tabmate_probe.page import page_script

ROUNDS = 5
SETTLE_MS, IDLE_MS = 1500, 3000
TAG = '<script src="/_tabmate/page.js" data-profile></script>'


def shop_with(script: bytes | None, folder: Path) -> Router:
    """The demo's shop, with the tag and the header that `tabmate trace` adds, and none of its work on the server."""
    shop = create_app("", create_database(Path(tempfile.mkdtemp(dir=folder), "shop.db"), orders=3))

    async def tagged(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_tag(message: Message) -> None:
            if "headers" in message:
                message["headers"] = [(b"content-type", b"text/html"), (b"document-policy", b"js-profiling")]
            else:
                message["body"] = message["body"].replace(b"<head>", f"<head>{TAG}".encode())
            await send(message)

        await shop(scope, receive, add_tag if script and scope["path"] == "/stock" else send)

    own = [
        Route("/page.js", Response(script, media_type="text/javascript")),
        Route("/page", Response(status_code=204), methods=["POST"]),
    ]
    return Router([Mount("/_tabmate", routes=own), Mount("", tagged)])


def cpu_ms(browser: Browser, url: str) -> dict[str, float]:
    """Of the tab's whole process, so with the profiler's thread."""
    with browser.new_context() as profile:
        page = profile.new_page()
        page.goto(f"{url}/returns")  # starts the process
        devtools = profile.new_cdp_session(page)
        devtools.send("Performance.enable")

        def used() -> float:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return 1000 * next(float(one["value"]) for one in metrics if one["name"] == "ProcessTime")

        def cost(act: Callable[[], object], rest_ms: int = SETTLE_MS) -> float:
            before = used()
            act()
            page.wait_for_timeout(rest_ms)
            return used() - before

        def count() -> None:
            with page.expect_request_finished(lambda request: request.url.endswith("/lots/40")):
                page.click("#count")

        return {
            "A load": cost(lambda: page.goto(f"{url}/stock")),
            "A click that makes 40 requests": cost(count),
            "An idle second": cost(lambda: None, IDLE_MS) * 1000 / IDLE_MS,
        }


def main() -> None:
    print(f"The script is {len(gzip.compress(page_script(), 6)):,} bytes, gzipped\n")
    scripts = {"without": None, "with": page_script(), "readPage": page_script(read_page=True)}
    ports = {name: claimable_port(HOST, 0) for name in scripts}
    costs: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name, script in scripts.items():
            stack.enter_context(serving(shop_with(script, folder), ports[name]))
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(ROUNDS):
            for name, port in ports.items():
                for what, ms in cpu_ms(browser, f"http://{HOST}:{port}").items():
                    costs[what][name].append(ms)
    print(f"{'CPU ms, median':32}" + "".join(f"{name:>10}" for name in scripts))
    for what, by_script in costs.items():
        print(f"{what:32}" + "".join(f"{statistics.median(all_ms):10.1f}" for all_ms in by_script.values()))


if __name__ == "__main__":
    main()
