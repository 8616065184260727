import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

from tabmate.analysis.formats.page_report import read_page_report
from tabmate_probe.page import page_script

SITE = Path(__file__).with_name("site")
TYPES = {".js": "text/javascript", ".map": "application/json", ".png": "image/png"}


class Site(ThreadingHTTPServer):
    """A web app that keeps the reports of its pages."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {
            "/": (SITE / "index.html").read_bytes(),
            "/next": b'<!doctype html><script src="/_tabmate/page.js"></script><p>Saved',
            "/app.js": (SITE / "app.js").read_bytes(),
            "/_tabmate/page.js": page_script(),
            "/favicon.ico": b"",
        }
        self.bodies, self.traces = [], {}

    @property
    def reports(self):
        return [read_page_report(body) for body in self.bodies]

    @property
    def actions(self):
        return sorted((report.action for report in self.reports if report.action), key=lambda one: one.start)

    def action(self, label):
        (found,) = (action for action in self.actions if action.label == label)
        return found


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        body = json.dumps({}).encode() if path.startswith("/api/") else self.server.files.get(path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", TYPES.get(Path(path).suffix, "text/html"))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Document-Policy", "js-profiling")
        if not Path(path).suffix:
            trace = self.server.traces[path] = uuid.uuid4().hex
            route = "/api/items/{id}" if path.startswith("/api/") else "/next/{name}" if "/next/" in path else path
            self.send_header(
                "Server-Timing", f'traceparent;desc="00-{trace}-{"1" * 16}-01", tabmate-route;desc="{route}"'
            )
        self.end_headers()
        self.wfile.write(body or b"")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/_tabmate/page":
            return self.do_GET()
        self.server.bodies.append(body)
        self.send_response(204)
        return self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
async def tab(chromium_url):
    """A tab whose page may fail."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium_url)
        profile = await browser.new_context()
        yield await profile.new_page()
        await profile.close()
