"""Runs the checks in order, and prints each finding as it comes."""

import logging
import re
import shutil
import textwrap
from collections.abc import AsyncIterator, Callable
from urllib.parse import unquote

import typer
from pydantic import SecretStr

from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings, load_settings
from tabmate_cli import env_file
from tabmate_cli.doctor.chat import check_model
from tabmate_cli.doctor.findings import Finding, fault, note, ok, warnings_logged
from tabmate_cli.doctor.knowledge import check_knowledge
from tabmate_cli.doctor.models import check_embeddings, check_speech
from tabmate_cli.doctor.services import check_agent, check_exports, check_gateway, check_sign_in
from tabmate_cli.doctor.stores import check_memory_store, check_redis
from tabmate_cli.terminal import plain

_CHECKS: tuple[tuple[str, Callable[[Settings], AsyncIterator[Finding]]], ...] = (
    ("Settings", check_gateway),
    ("Agent", check_agent),
    ("Agent", check_knowledge),
    ("Redis", check_redis),
    ("Traces", check_exports),
    ("Model", check_model),
    ("Speech", check_speech),
    ("Memory", check_memory_store),
    ("Memory", check_embeddings),
    ("Sign-in", check_sign_in),
)
_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}
_MARGIN = len("fault  Settings  ")
_SHORTEST_SECRET = 6  # a stand-in such as `none` would blot out ordinary words


async def examine() -> int:
    """Returns the number of faults."""
    logging.disable()
    report = _Report()
    for sentence in env_file.mistakes():
        report.add("Settings", fault(sentence))
    for sentence in env_file.surprises():
        report.add("Settings", note(sentence))
    try:
        settings = load_settings()
    except SetupError as error:
        report.add("Settings", fault(f"{error.message} Nothing else can be checked until that is fixed."))
        return report.close()

    report.secrets = _secrets(settings)
    report.add("Settings", ok(f"{len(settings.model_fields_set)} set, in {env_file.sources()}."))
    for subject, check in _CHECKS:
        with warnings_logged():  # a check says in its own words what matters of them
            try:
                async for finding in check(settings):
                    report.add(subject, finding)
            except SetupError as error:
                report.add(subject, fault(error.message))
    return report.close()


class _Report:
    def __init__(self) -> None:
        self.secrets: list[str] = []
        self._faults: set[str] = set()

    def add(self, subject: str, finding: Finding) -> None:
        if finding.text in self._faults:  # two checks met the same one
            return
        if finding.level == "fault":
            self._faults.add(finding.text)
        text = finding.text
        # No check quotes a secret, but a server's refusal or an error in `tools.py` may.
        for secret in self.secrets:
            text = text.replace(secret, "***")
        width = shutil.get_terminal_size(fallback=(10_000, 0)).columns - _MARGIN
        lines = textwrap.wrap(plain(text), max(width, 40), break_long_words=False, break_on_hyphens=False)
        level = typer.style(f"{finding.level:<5}", fg=_COLOURS[finding.level])
        typer.echo(f"{level}  {subject:<8}  " + f"\n{'':{_MARGIN}}".join(lines))

    def close(self) -> int:
        count = len(self._faults)
        typer.echo(f"\n{count} fault{'s' * (count > 1)} to fix." if count else "\nNo faults found.")
        return count


def _secrets(settings: Settings) -> list[str]:
    values = [*dict(settings).values(), *settings.api_keys.values()]
    found = {value.get_secret_value() for value in values if isinstance(value, SecretStr)}
    for value in values:
        if isinstance(value, str):
            for password in re.findall(r"(?<=://)[^:@/]*:(.+)@", value) + re.findall(r"password=([^&]+)", value):
                found |= {password, unquote(password)}
    return sorted((secret for secret in found if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)
