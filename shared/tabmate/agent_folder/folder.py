"""An agent is a folder: its manifest, logo and prompt, read and checked once at start."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tabmate.agent_folder.manifest import Manifest, Part
from tabmate.errors import SetupError, describe
from tabmate.runtime.settings import Settings
from tabmate.text import NOT_TEXT, decode, json_mistake

_PACKAGED = Path(__file__).with_name("default")
_FILES = ("manifest.json", "logo.png", "prompt.md", "tools.py", "mcp.json")
_LARGEST_FILE = 5_000_000
_NO_CONTACT = "support@example.com"
# Browser Copilot's own agents keep their manifest as a template. Here the settings fill in the same two things.
_TEMPLATE_AUTH = re.compile(r"\{%-? *if openid_url *-?%\}.*?\{%-? *endif *-?%\}", re.DOTALL)
_TEMPLATE_CONTACT = re.compile(r"\{\{ *contact_email *\}\}")


@dataclass(frozen=True)
class AgentFolder:
    path: Path
    manifest: Manifest
    logo: bytes
    prompt: str
    warnings: list[str]

    def served_manifest(self, settings: Settings) -> dict[str, Any]:
        """What `GET /manifest.json` sends."""
        manifest = self.manifest
        served = manifest.model_dump(by_alias=True, exclude_none=True, exclude={"options"}, warnings=False)
        if manifest.contact_email in (None, "", _NO_CONTACT):
            served["contactEmail"] = settings.contact_email or _NO_CONTACT
        served["capabilities"] = list(dict.fromkeys([*manifest.capabilities, "transcripts", "stop"]))
        # Tero's extension reads `content`.
        served["prompts"] = [{"name": one.name, "text": one.text, "content": one.text} for one in manifest.prompts]
        if settings.openid_url:
            own_scope = manifest.auth and "openid_scope" not in settings.model_fields_set and manifest.auth.scope
            served["auth"] = {
                "url": settings.manifest_openid_url or settings.openid_url,
                "clientId": settings.openid_client_id,
                "scope": own_scope or settings.openid_scope,
            }
        if manifest.on_http_request and not manifest.options.allow_add_header:
            served["onHttpRequest"] = list(_without_add_header(served["onHttpRequest"]))
        return served


def load_agent_folder(settings: Settings) -> AgentFolder:
    """`AGENT_DIR`, or the packaged agent. A folder with no logo or no prompt gets the packaged one."""
    folder = settings.agent_dir or _PACKAGED
    files = _files(folder)
    if "manifest.json" not in files:
        found = next(_misnamed(files, "manifest.json"), None)
        advice = f"Rename {found.name} to it." if found else "`tabmate init` writes an agent folder."
        raise SetupError(f"AGENT_DIR: {folder} holds no manifest.json. {advice}")
    manifest = _manifest(files["manifest.json"])
    logo = _bytes(files.get("logo.png", _PACKAGED / "logo.png"))
    own_prompt = _text(files["prompt.md"]).strip() if settings.agent_dir and "prompt.md" in files else ""
    prompt = own_prompt or settings.system_prompt or _text(_PACKAGED / "prompt.md").strip()

    warnings = [f"{files['manifest.json']}: {warning}" for warning in _manifest_warnings(manifest, settings)]
    warnings += [f"{file} is not read. Rename it to {name}." for name in _FILES for file in _misnamed(files, name)]
    if not logo.startswith(b"\x89PNG"):
        warnings.append(f"{files['logo.png']} is not a PNG image, so a browser may not show it.")
    if own_prompt and settings.system_prompt:
        warnings.append(f"SYSTEM_PROMPT is not used: {files['prompt.md']} comes first.")
    return AgentFolder(folder, manifest, logo, prompt, warnings)


def _files(folder: Path) -> dict[str, Path]:
    """By name in lower case, as a folder made on Windows means them."""
    try:
        return {file.name.lower(): file for file in sorted(folder.iterdir())}
    except FileNotFoundError:
        raise SetupError(f"AGENT_DIR: there is no folder {folder}. `tabmate init` writes one.") from None
    except NotADirectoryError:
        raise SetupError(f"AGENT_DIR: {folder} is a file. Name the folder that holds manifest.json.") from None
    except OSError as error:
        raise SetupError(f"AGENT_DIR: {folder} cannot be read: {error.strerror}.") from None


def _misnamed(files: dict[str, Path], name: str) -> Iterator[Path]:
    """Files that were surely meant to be `name`. Notepad, for one, adds `.txt`."""
    if name not in files:
        stem = name.partition(".")[0]
        yield from (file for found, file in files.items() if found.startswith(f"{stem}."))
    elif name in ("tools.py", "mcp.json") and not files[name].with_name(name).exists():
        # The worker opens these two by their exact names.
        yield files[name]


def _bytes(file: Path) -> bytes:
    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise SetupError(f"{file} is larger than {_LARGEST_FILE // 1_000_000} MB.")
        return file.read_bytes()
    except OSError as error:
        raise SetupError(f"{file} cannot be read: {error.strerror}.") from None


def _text(file: Path) -> str:
    try:
        text = decode(_bytes(file))
    except UnicodeDecodeError:
        raise SetupError(f"{file} {NOT_TEXT}.") from None
    if "\0" in text:  # as in UTF-16 without its mark
        raise SetupError(f"{file} {NOT_TEXT}.")
    return re.sub(r"\r{1,2}\n|\r", "\n", text)


def read_json(file: Path, loads: Callable[..., Any] = json.loads) -> Any:
    """A mistake in the file raises a SetupError that names the place and the cause."""
    return _parsed(file, _text(file), loads)


def _parsed(file: Path, text: str, loads: Callable[..., Any] = json.loads) -> Any:
    if not text.strip():
        raise SetupError(f"{file}: the file is empty.")
    try:
        return loads(text, object_pairs_hook=_no_key_twice, parse_constant=_no_constant)
    except json.JSONDecodeError as error:
        raise SetupError(f"{file} is not valid JSON in {json_mistake(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{file}: {str(error).replace('<string>:', 'line ')}.") from None


def _manifest(file: Path) -> Manifest:
    text = _TEMPLATE_AUTH.sub(lambda block: "\n" * block[0].count("\n"), _text(file))  # errors keep their line numbers
    text = _TEMPLATE_CONTACT.sub("", text)
    document = _parsed(file, text)
    if not isinstance(document, dict):
        raise SetupError(f'{file} must be one JSON object, such as {{"id": …, "name": …, "welcomeMessage": …}}.')
    try:
        return Manifest.model_validate(document)
    except ValidationError as error:
        problem = re.sub(r"a valid dictionary or instance of \w+", "an object", describe(error.errors()))
        raise SetupError(f"{file}: {problem.replace('?.', '?')}") from None


def _no_key_twice(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members and not key.startswith(("_", "//")):
            raise ValueError(f'"{key}" is given twice')
        members[key] = value
    return members


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _manifest_warnings(manifest: Manifest, settings: Settings) -> Iterator[str]:
    """What is allowed, but will not do what its author hopes."""
    for field in _unknown_fields(manifest):
        yield f"{field} is a field that neither the extension nor Tabmate reads."
    activated = False
    for number, rule in enumerate(manifest.on_http_request or ()):
        name = f"onHttpRequest[{number}]"
        if rule.condition.matches_every_host():
            yield (
                f"{name} matches every host, so other sites' requests set it off, and may be sent the session id. "
                "Give it a condition.urlRegex that starts with ^ and your app's address."
            )
        if any(action.add_header for action in rule.actions) and not manifest.options.allow_add_header:
            yield (
                f"{name}: addHeader is left out, because the extension fails to activate with it. "
                "Set tabmate.allowAddHeader to true to keep it."
            )
        if any(action.activate for action in rule.actions):
            if activated:
                yield f"{name} never activates: the extension uses only the first rule with activate."
            activated = True
    if manifest.auth and not settings.openid_url:
        yield "auth makes the extension sign in, but no token is checked until OPENID_URL is set."
    if manifest.options.finish_abandoned_answers and not manifest.poll_interaction_period_seconds:
        yield "tabmate.finishAbandonedAnswers delivers an answer with a poll, so it needs pollInteractionPeriodSeconds."


def _unknown_fields(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for number, item in enumerate(value):
            yield from _unknown_fields(item, f"{path}[{number}]")
    elif isinstance(value, Part):
        yield from (f"{path}.{key}".lstrip(".") for key in value.model_extra or ())
        for name, field in type(value).model_fields.items():
            yield from _unknown_fields(getattr(value, name), f"{path}.{field.alias}")


def _without_add_header(rules: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for rule in rules:
        actions = ({name: body for name, body in action.items() if name != "addHeader"} for action in rule["actions"])
        if kept := list(filter(None, actions)):
            yield {**rule, "actions": kept}
