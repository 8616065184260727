"""What the probe adds to a request's CPU time, beyond stock OpenTelemetry.

Three copies of one app take turns, so that a change in the machine's load falls on all alike. Each counts the CPU time
of its whole process, with the sampler's and the exporter's threads.
"""

import os
import statistics
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MOST_PERCENT = 5
ROUNDS = 24
PAGES = {"/orders?count=3": 40, "/orders?count=50": 6, "/compute": 6}  # each with the requests in one turn


class Collector(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def turn(app: subprocess.Popen[str], page: str, requests: int) -> float:
    """Milliseconds of CPU for each request."""
    assert app.stdin
    assert app.stdout
    print(page, requests, file=app.stdin, flush=True)
    return 1000 * float(app.stdout.readline()) / requests


def main() -> None:
    collector = ThreadingHTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=collector.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{collector.server_port}"
    app = [sys.executable, "-m", "benchmarks.probe_app"]
    commands = {
        "stock": [*app, "stock"],
        "stock and the probe": [*app, "probe"],
        "tabmate trace": [sys.executable, "-m", "tabmate_cli", "trace", "--url", url, "--", *app, "untouched"],
    }
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": url}
    with ExitStack() as stack:
        apps = {
            name: stack.enter_context(subprocess.Popen(command, env=environment, **options))
            for name, command in commands.items()
        }
        for page, requests in PAGES.items():
            rounds = [{name: turn(app, page, requests) for name, app in apps.items()} for _ in range(ROUNDS + 1)]
            report(page, rounds[1:])  # the first warms up


def report(page: str, rounds: list[dict[str, float]]) -> None:
    print(f"{page}: {statistics.median(one['stock'] for one in rounds):.2f} ms of CPU under stock instrumentation")
    for name in list(rounds[0])[1:]:
        low, median, high = statistics.quantiles([100 * (one[name] / one["stock"] - 1) for one in rounds])
        within = "yes" if median <= MOST_PERCENT else "NO"
        print(f"  {name:20}{median:+6.1f}%  (quartiles {low:+.1f} to {high:+.1f})  within {MOST_PERCENT}%: {within}")


if __name__ == "__main__":
    main()
