"""`make demo`: the shop, and Tabmate with the shop's agent folder."""

import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from examples.shop.editing import copy_shop
from examples.shop.server import HOST
from tabmate.errors import SetupError, TabmateError
from tabmate.runtime.logs import configure_logging
from tabmate.runtime.ports import claimable_port
from tabmate.runtime.settings import SCOPES, Settings, load_settings
from tabmate_cli.stack import run_stack
from tabmate_cli.tracing import page_relay
from tabmate_cli.tracing.launch import traced_environment
from tabmate_cli.tracing.relay import endpoint_for_app

HERE = Path(__file__).parent
SHOP_PORT = 8001  # as the manifest has it

_WHAT_TO_DO = """
The shop is running at {shop}

  1. In Browser Copilot, add a copilot with the URL {tabmate}
  2. Open {shop}/orders. The sidebar says why it was slow, and names the line to change
  3. In another terminal, go to the demo's copy of the shop. Its tests pass, but the check fails:
       cd {copy} && export PATH={programs}:"$PATH"
       tabmate check -- python -m unittest
  4. Have that line changed, and the change proved by the same tests:
       tabmate fix --apply -- python -m unittest
  5. Load the page three times, and the sidebar says Fixed
  6. Open {shop}/stock, whose faults are in the browser, and press its buttons. Then try the other pages

Without the extension, open {tabmate} in one tab and the shop in another.
"""
_WITH_SIGN_IN = (
    "Watch Problems there. With sign-in, a chat hears only of pages that its user opens with the extension.\n"
)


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
        folder = Path(temporary).resolve()
        key = _let_the_shop_in(load_settings())
        os.environ.update(AGENT_DIR=str(_copy_agent(folder, shop_port, serve_traces)), AGENT_NAME="shop")
        settings = load_settings()
        configure_logging("demo", settings.log_level)
        copy_shop(folder)
        with _running_shop(folder, shop_port, None if serve_traces else f"http://{HOST}:{port}", key):
            programs = shlex.quote(str(Path(sys.executable).parent))
            steps = _WHAT_TO_DO.format(shop=shop, tabmate=tabmate, copy=shlex.quote(str(folder)), programs=programs)
            code = run_stack(settings, HOST, port, 1, epilogue=steps + (_WITH_SIGN_IN if settings.sign_in else ""))
    raise typer.Exit(code)


def _let_the_shop_in(settings: Settings) -> str:
    """With sign-in, the key that the shop exports with: the first that may, or one made for this run.

    The shop's requests name no user, so everyone is shown them, unless `MAINTAINERS` says who is.
    """
    if not settings.sign_in:
        return ""
    os.environ["MAINTAINERS"] = ",".join(settings.maintainers) or "*"
    keys = {name: key.get_secret_value() for name, key in settings.api_keys.items()}
    for name, key in keys.items():
        if "export" in settings.api_key_scopes.get(name, SCOPES):
            return key
    key = secrets.token_hex(24)
    os.environ["API_KEYS"] = ",".join(map(":".join, [*keys.items(), ("demo-shop", key)]))
    return key


@contextmanager
def _running_shop(folder: Path, port: int, gateway: str | None, key: str) -> Iterator[None]:
    """As under `tabmate trace`, unless it is to serve its own traces."""
    command = [sys.executable, "-m", "examples.shop.server", str(port), *([] if gateway else ["--serve-traces"])]
    environment = None
    if gateway:
        with chdir(folder):
            endpoint = endpoint_for_app(f"{gateway}/v1/traces", key)
            environment = traced_environment(command, endpoint, pages=page_relay.start(gateway, key))
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=PIPE, stdout=PIPE, start_new_session=True
    ) as shop:
        if not (shop.stdout and shop.stdout.readline()):
            raise SetupError("The shop did not start.")
        yield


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
