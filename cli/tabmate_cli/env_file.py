"""Mistakes that reading the settings passes over in silence. No sentence here quotes a value, which may be a secret."""

import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from pydantic import AliasChoices

from tabmate.runtime.settings import Settings

_ENV_FILE = Path(".env")
_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_BARE_VARIABLE = re.compile(r"\$[A-Za-z_$]")
_CURLY_QUOTES = "“”„‘’«»"
_LIKENESS_IN_FILE = 0.82
_LIKENESS_IN_ENVIRONMENT = 0.88


def setting_names() -> set[str]:
    names = set(Settings.model_fields)
    for field in Settings.model_fields.values():
        if isinstance(field.validation_alias, AliasChoices):
            names.update(map(str, field.validation_alias.choices))
    return {name.upper() for name in names}


def sources() -> str:
    return f"{_ENV_FILE.absolute()} or the environment" if _ENV_FILE.is_file() else "the environment; no .env is here"


def mistakes() -> Iterator[str]:
    """What was surely meant to be a setting, in `.env` or the environment, and does not act as one."""
    if not _ENV_FILE.is_file():
        for saved_as in (".env.txt", "env", "env.txt"):
            if Path(saved_as).is_file():
                yield f"{saved_as} is not read. Rename it to .env."
    for number, line in _lines():
        if line.error or line.value is None or not _NAME.fullmatch(line.key or ""):
            yield f".env line {number} is ignored: it is not NAME=value, or a quote is left open."
        elif meant := _meant(line.key or "", _LIKENESS_IN_FILE):
            yield f".env line {number}: {line.key} is not a setting. Did you mean {meant}?"
        elif len(line.value) > 1 and line.value[0] in _CURLY_QUOTES and line.value[-1] in _CURLY_QUOTES:
            yield f".env line {number}: {line.key} is in curly quotes, which count as part of it. Use straight ones."
    # The environment is full of other programs' variables, so only a near miss of a long name counts there.
    for name in os.environ:
        meant = _meant(name, _LIKENESS_IN_ENVIRONMENT)
        if meant and len(name) > len("MODEL_"):
            yield f"{name} in the environment is not a setting. Did you mean {meant}?"


def surprises() -> Iterator[str]:
    """Lines of `.env` that have no effect, or another one under Docker Compose, perhaps on purpose."""
    known = setting_names()
    seen: dict[str, int] = {}
    others = []
    environment = {name.upper(): value for name, value in os.environ.items()}
    for number, line in _lines():
        name = (line.key or "").upper()
        if line.value == "" and name in seen:
            yield f"{name} is set on line {seen[name]} of .env, and left empty on line {number}. Keep only one."
        if not (line.value and _NAME.fullmatch(name)):
            continue
        if _is_cut_by_compose(line):
            yield (
                f".env line {number}: Docker Compose takes the $ in {name} for a variable, and drops part of the value."
                " Put the value in single quotes."
            )
        if name not in known:
            if not (name.startswith(("OTEL_", "HF_")) or _meant(name, _LIKENESS_IN_FILE)):
                others.append(name)
        elif (environment.get(name) or line.value) != line.value:
            yield f"{name} in the environment wins over .env line {number}."
        elif name in seen:
            yield f"{name} is on lines {seen[name]} and {number} of .env. The last one counts."
        seen[name] = number
    if others:
        yield f"These in .env are not Tabmate's settings: {', '.join(others)}."


def _is_cut_by_compose(line: Binding) -> bool:
    """Tabmate leaves `$word` as it is. Compose does so only in single quotes."""
    _, _, written = line.original.string.partition("=")
    return bool(_BARE_VARIABLE.search(line.value or "")) and not written.lstrip().startswith("'")


def _meant(name: str, likeness: float) -> str | None:
    """The setting that this name is a slip for."""
    known = setting_names()
    if name.upper() in known:
        return None
    nearest = get_close_matches(name.upper(), known, 1, likeness)
    return nearest[0] if nearest else None


def _lines() -> Iterator[tuple[int, Binding]]:
    """The statements of `.env` with their line numbers. A file that cannot be read is `load_settings`'s to refuse."""
    if _ENV_FILE.is_file() and os.access(_ENV_FILE, os.R_OK):
        with _ENV_FILE.open(encoding="utf-8-sig", errors="replace") as file:
            for line in parse_stream(file):
                if line.key or line.error:
                    # The parser counts from the blank lines before a statement.
                    text = line.original.string
                    blank = text.removesuffix(text.lstrip())
                    yield line.original.line + blank.count("\n"), line
