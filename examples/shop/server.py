"""The shop's process, which the demo starts in its copy of the shop."""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from examples.shop.app import create_app
from examples.shop.database import create_database

HOST = "127.0.0.1"


@contextmanager
def serving(app: ASGIApp, port: int) -> Iterator[None]:
    """In a thread, so that the shop ends with this process however that ends."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, log_level="warning"))
    with socket.create_server((HOST, port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(timeout=2)


def main(port: str, *options: str) -> None:
    """Prints a line once it listens, and ends when its input does: with the demo, also one that is killed."""
    engine, pages = create_database(Path("shop.db").resolve()), Path(__file__).with_name("pages.py")
    with serving(create_app(f"http://localhost:{port}", engine, pages, serve_traces=bool(options)), int(port)):
        print("Listening", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
