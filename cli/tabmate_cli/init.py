"""`tabmate init`: an agent folder to start from."""

import json
import os
import re
import shlex
import uuid
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import AnyHttpUrl, ValidationError

from tabmate.errors import BadInput

_WELCOME = (
    "Ask me anything. When one of your app's requests is slow or fails, I will say why, once. "
    'Say "mute this" to hear no more of a problem.'
)
_NEXT = """\
Wrote {names} in {directory}

  1. Run {command}
  2. In Browser Copilot, add a copilot with the URL http://localhost:8000
  3. {try_it}
  4. Make prompt.md and tools.py your own, and restart Tabmate

To hear why a request was slow, start your app with `tabmate trace -- COMMAND`.
If it has OpenTelemetry already, you can instead run it with

  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://localhost:8000/v1/traces
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf"""


def init(
    directory: Annotated[Path, typer.Argument(help="The folder to write. No file in it is overwritten.")],
    app_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Your app's address. The copilot opens there by itself.")
    ] = None,
) -> None:
    """Write an agent folder: a copilot of your own, with a prompt and tools."""
    app = None if app_url is None else _address(app_url)
    directory = directory.expanduser()
    template = files("tabmate_cli") / "new_agent"
    contents = {
        "manifest.json": (json.dumps(_manifest(directory, app), indent=2, ensure_ascii=False) + "\n").encode(),
        **{name: (template / name).read_bytes() for name in ("prompt.md", "tools.py", "mcp.json", "logo.png")},
    }
    _write(directory, contents)
    opening = f"Open {app}" if app else "Pick it in the sidebar"
    print(
        _NEXT.format(
            names=", ".join(contents),
            directory=directory,
            command=f"AGENT_DIR={shlex.quote(str(directory))} tabmate up",
            try_it=f'{opening}, and ask "How many days until 2030?"',
        )
    )


def _address(typed: str) -> AnyHttpUrl:
    """As a browser would write it: a rule is matched against that, and not against what was typed."""
    try:
        url = AnyHttpUrl(typed.strip().strip("\"'"))
    except ValidationError:
        raise BadInput("--app-url must be a whole address, such as http://localhost:3000.") from None
    if url.username or url.password:
        raise BadInput("--app-url must hold no user name or password: anyone may read the manifest.")
    if "*" in f"{url.host}{url.path}":
        raise BadInput("--app-url takes no wildcard. It covers every page under the address that you give.")
    return url


def _pattern(app: AnyHttpUrl) -> str:
    """The app's pages and no others: not `app.example.evil.test`, port 30001 for 3000, or `/shopping` for `/shop`."""
    base = re.split("[?#]", str(app))[0].rstrip("/")
    return "^" + re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", base) + "([/?#]|$)"


def _manifest(directory: Path, app: AnyHttpUrl | None) -> dict[str, Any]:
    # The sidebar adds "Copilot" itself.
    words = [word for word in re.findall(r"[^\W_]+", directory.resolve().name) if word.lower() != "copilot"]
    manifest: dict[str, Any] = {
        "id": str(uuid.uuid4()),
        "name": " ".join(word[0].upper() + word[1:] for word in words) or "My",
        "welcomeMessage": _WELCOME,
        "contactEmail": "support@example.com",
        "pollInteractionPeriodSeconds": 2,
        "prompts": [
            _prompt("Slow queries", "show slow queries for last trace", "traces", show="slow_queries"),
            _prompt("Slow methods", "show slow methods for last trace", "traces", show="slow_methods"),
            _prompt("Problems", "list the problems", "traces", show="problems"),
            _prompt("Countdown", "How many days until 2030?", "days_until", day="2030-01-01"),
        ],
    }
    if app:
        manifest["onHttpRequest"] = _rules(_pattern(app))
    return manifest


def _rules(pattern: str) -> list[dict[str, Any]]:
    """The first opens the copilot. The others report the tab's requests, so that each trace reaches its own tester."""
    from tabmate.agent_folder.manifest import SIGHTING_URL  # slow to import, for a command that only prints its help

    def sighting(kind: str) -> list[dict[str, Any]]:
        url = f"{SIGHTING_URL}kind={kind}&origin=${{origin}}&path=${{basePath}}"
        return [{"recordInteraction": {"httpRequest": {"url": url}}}]

    pages = {"urlRegex": pattern, "resourceTypes": ["main_frame"]}
    calls = {"urlRegex": pattern, "resourceTypes": ["xmlhttprequest"]}
    # A form that is answered with a redirect never completes, so it is reported as it is sent.
    forms = {**pages, "requestMethods": ["post"], "event": "onBeforeRequest"}
    return [
        {"condition": pages, "actions": [{"activate": {}}]},
        {"condition": pages, "actions": sighting("page")},
        {"condition": calls, "actions": sighting("call")},
        {"condition": forms, "actions": sighting("form")},
    ]


def _prompt(name: str, text: str, tool: str, **arguments: str) -> dict[str, Any]:
    """Bound to a tool, so that it is answered at once and exactly, whatever the model."""
    return {"name": name, "text": text, "tool": tool, "arguments": arguments}


def _write(directory: Path, contents: dict[str, bytes]) -> None:
    taken = [name for name in contents if os.path.lexists(directory / name)]
    if taken:
        raise BadInput(f"{directory} already holds {', '.join(taken)}, so nothing was written. Name another folder.")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            with (directory / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        raise BadInput(f"{error.filename or directory} could not be written: {error.strerror}.") from None
