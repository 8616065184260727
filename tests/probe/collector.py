"""A receiver of exports on loopback, which stands for the gateway or for an app's vendor."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Export(NamedTuple):
    time: float
    status: int
    headers: dict
    body: bytes
    path: str

    @property
    def json(self):
        return json.loads(self.body)


class Collector:
    """Answers with `statuses` in turn, and then with 200. The command's empty greeting takes none of them."""

    RETRY_AFTER = 1

    def __init__(self, *statuses):
        self.exports = []
        self._arrived = threading.Condition()
        statuses, collector = iter(statuses), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.body()
                status = 200
                if body != b'{"resourceSpans":[]}':
                    status = next(statuses, 200)
                    headers = {name.lower(): value for name, value in self.headers.items()}
                    with collector._arrived:
                        collector.exports.append(Export(time.monotonic(), status, headers, body, self.path))
                        collector._arrived.notify_all()
                self.send_response(status)
                self.send_header("Retry-After", str(Collector.RETRY_AFTER))
                self.send_header("Content-Length", "0")
                self.end_headers()

            def body(self):
                if "Content-Length" in self.headers:
                    return self.rfile.read(int(self.headers["Content-Length"]))
                body = b""
                while size := int(self.rfile.readline(), 16):
                    body += self.rfile.read(size + 2)[:-2]
                self.rfile.readline()
                return body

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def wait_until(self, condition):
        with self._arrived:
            assert self._arrived.wait_for(condition, timeout=30)

    def wait_for(self, count):
        self.wait_until(lambda: len(self.exports) >= count)
        return self.exports

    @property
    def reports(self):
        return [export for export in self.exports if export.path == "/_tabmate/page"]

    def spans(self):
        """Those that it accepted, each with its attributes as a dictionary."""
        accepted = [export.json for export in self.exports if export.status == 200]
        groups = [group for export in accepted for group in export.get("resourceSpans", ())]
        return [
            span | {"attributes": {one["key"]: next(iter(one["value"].values())) for one in span["attributes"]}}
            for group in groups
            for scope in group["scopeSpans"]
            for span in scope["spans"]
        ]
