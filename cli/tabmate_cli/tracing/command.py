"""`tabmate trace`: run an app, and send its spans to Tabmate."""

import os
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer
from pydantic_core import Url, ValidationError

from tabmate.errors import SetupError
from tabmate_cli.tracing.gateway import ask


def trace(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What starts the app.")],
    url: Annotated[str, typer.Option(help="The gateway's address.")] = "http://localhost:8000",
    token: Annotated[str, typer.Option(envvar="TABMATE_TOKEN", help="With sign-in on: an API key.")] = "",
    no_page: Annotated[bool, typer.Option("--no-page", help="Do not add the page script to the app's HTML.")] = False,
) -> None:
    """Run an app under tracing, with no change to its code or packages."""
    from tabmate_cli.tracing import page_relay
    from tabmate_cli.tracing.launch import may_start_java, traced_environment
    from tabmate_cli.tracing.relay import endpoint_for_app

    gateway = _gateway_address(url)
    endpoint = f"{gateway}/v1/traces"
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise SetupError("--token holds a character that no key has.")
    for_app = endpoint_for_app(endpoint, token, must_mask=may_start_java(command))
    environment = traced_environment(command, for_app, pages=None if no_page else page_relay.start(gateway, token))
    print(f"tabmate: {_greet(gateway, endpoint, token)}", file=sys.stderr, flush=True)

    # The app takes this process's place, so signals, the terminal and the exit code are its own.
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise SetupError(f"{command[0]} cannot be run: {error.strerror}. Check its first line.") from None


def _gateway_address(url: str) -> str:
    with suppress(ValidationError):
        address = Url(url if "://" in url else f"http://{url}")
        if address.scheme in ("http", "https"):
            return str(address).rstrip("/").removesuffix("/v1/traces")
    raise SetupError("--url must be an address such as http://localhost:8000.")


def _greet(gateway: str, endpoint: str, token: str) -> str:
    """Send an empty export, and say what came of it. The app starts either way, since Tabmate may come later."""
    answer = ask(endpoint, token, b'{"resourceSpans":[]}', timeout=5)
    if answer is None:
        return f"Tabmate is not running at {gateway}, so nothing is found until it is. Run `tabmate up`, or give --url."
    if answer.status in (401, 403):
        return f"{gateway} refuses the spans. Give an API key that may export, with --token or TABMATE_TOKEN."
    if answer.status >= 500:
        return f"{gateway} cannot take spans now. See `tabmate status`."
    if answer.status >= 300:
        return f"{gateway} does not answer as Tabmate does. Check --url."
    return f"Sending traces to {gateway}."
