"""`make demo`: the shop, and Tabmate with the shop's agent folder."""

import json
import os
import shutil
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
import uvicorn
from starlette.types import ASGIApp

from examples.shop.app import create_app
from examples.shop.editing import copy_pages
from tabmate.errors import SetupError, TabmateError
from tabmate.runtime.logs import configure_logging
from tabmate.runtime.ports import claimable_port
from tabmate.runtime.settings import load_settings
from tabmate_cli.stack import run_stack

HERE = Path(__file__).parent
HOST = "127.0.0.1"
SHOP_PORT = 8001  # as the manifest has it

_WHAT_TO_DO = """
The shop is running at {shop}

  1. In Browser Copilot, add a copilot with the URL {tabmate}
  2. Open {shop}/orders, and the sidebar says why it was slow
  3. Ask "How do I fix that?" or "show slow queries for last trace"
  4. Press "Fix the code", or edit {pages}
     Load the page three times, and the sidebar says that it is fixed. Then try the other pages

Without the extension, open {tabmate} in one tab and the shop in another.
"""


def demo(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Tabmate's port.")] = 8000,
    shop_port: Annotated[int, typer.Option(min=1, max=65535, help="The shop's port.")] = SHOP_PORT,
    serve_traces: Annotated[
        bool, typer.Option("--serve-traces", help="Have the extension fetch traces from the shop, which exports none.")
    ] = False,
) -> None:
    """Start the example shop, with its copilot."""
    _check_shop_port(shop_port, port)
    shop, tabmate = f"http://localhost:{shop_port}", f"http://localhost:{port}"
    with TemporaryDirectory(prefix="tabmate-demo-") as temporary:
        folder = Path(temporary)
        # With sign-in an export must carry a key and name its user, and the shop has neither.
        serve_traces = serve_traces or load_settings().sign_in
        os.environ.update(AGENT_DIR=str(_copy_agent(folder, shop_port, serve_traces)), AGENT_NAME="shop")
        settings = load_settings()
        configure_logging("demo", settings.log_level)
        export_to = None if serve_traces else f"http://{HOST}:{port}/v1/traces"
        pages = copy_pages(folder / "shop")
        with serving(create_app(shop, folder, export_to, pages), shop_port):
            what_to_do = _WHAT_TO_DO.format(shop=shop, tabmate=tabmate, pages=pages)
            code = run_stack(settings, HOST, port, 1, epilogue=what_to_do)
    raise typer.Exit(code)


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


def _check_shop_port(shop_port: int, port: int) -> None:
    if shop_port == port:
        raise SetupError(f"The shop and Tabmate cannot share port {port}. Choose another with --shop-port.")
    try:
        claimable_port(HOST, shop_port)
    except SetupError as error:
        raise SetupError(error.message.replace("--port", "--shop-port")) from None


def _copy_agent(folder: Path, shop_port: int, serve_traces: bool) -> Path:
    """The agent folder, with rules for this run's port and way of getting traces."""
    agent = shutil.copytree(HERE / "agent", folder / "agent")
    manifest = json.loads((agent / "manifest.json").read_bytes())
    if serve_traces:
        manifest |= json.loads((HERE / "session-rules.json").read_bytes())
    (agent / "manifest.json").write_text(json.dumps(manifest).replace(f":{SHOP_PORT}/", f":{shop_port}/"))
    return agent


if __name__ == "__main__":
    try:
        typer.run(demo)
    except TabmateError as error:
        sys.exit(error.message)
