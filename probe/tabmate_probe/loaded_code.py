"""Digests of the app's code as this process loaded it, which Tabmate compares to learn whether a fix is running.

`tabmate.code` is a row of entries, each a digest of a name and then one of a text. For a file `f` the names are:

    f          the file
    f :LINE    the function around a line that a span has named
    f #DIGEST  a function that the file has. Only the files edited last list theirs, and `f #` says that it does

So an error's function has changed when a later process lists its file, and no longer has that digest.
"""

import base64
import functools
import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, NamedTuple

from tabmate_probe.auto.imports import when_imported
from tabmate_probe.faults import contained
from tabmate_probe.sites import Project

ATTRIBUTE = "tabmate.code"

_MOST_FILES = 3000
_MOST_FUNCTIONS = 1000
_EDITED_LAST = 10
_DEFINITION = re.compile(r"\s*(?:async\s+def|def|class)\s")


class _Source(NamedTuple):
    text: str
    edited_at: float


class LoadedCode:
    """A file is read when it is loaded, so an edit counts only once the process has loaded it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._sources: dict[str, _Source] = {}  # by path from the root, in the order of loading
        self._loads = 0
        self._listed: tuple[tuple[int, int], str] = ((0, 0), "")

    def follow(self) -> None:
        for module in list(sys.modules.values()):
            # Not `getattr`, which would make a lazy module load.
            with suppress(AttributeError):
                self.add(object.__getattribute__(module, "__dict__").get("__file__"))
        self._after(SourceFileLoader, "path_stats", lambda _loader, path: self.add(path))
        when_imported("jinja2.environment", self._follow_jinja)
        when_imported("django.template.base", self._follow_django)

    @property
    def first_file(self) -> str:
        return next(iter(self._sources), "")

    def listing(self) -> str:
        state = self._loads, len(self._project.named_lines)
        if self._listed[0] != state:
            self._listed = state, "".join(_name_digest(name) + digest for name, digest in self._entries())
        return self._listed[1]

    def _entries(self) -> Iterator[tuple[str, str]]:
        sources = dict(self._sources)
        for file, source in sources.items():
            yield f"{file}\n", _text_digest(source.text)
        for file, line in self._project.named_lines.copy():
            if file in sources and (digest := _function_around(file, sources[file].text, line)):
                yield f"{file}\n:{line}", digest
        room = _MOST_FUNCTIONS
        for file in sorted(sources, key=lambda file: -sources[file].edited_at)[:_EDITED_LAST]:
            functions = _functions(file, sources[file].text)
            if len(functions) <= room:
                room -= len(functions)
                yield from ((f"{file}\n#{digest}", "AAAA") for digest in ("", *(one[2] for one in functions)))

    def add(self, filename: object, text: object = None) -> None:
        """Note a file that has just been loaded, if it is the app's. A template comes with its text."""
        file = self._project.own_path(filename) if isinstance(filename, str) else ""
        if not file or (file not in self._sources and len(self._sources) >= _MOST_FILES):
            return
        with suppress(OSError):
            path = Path(str(filename))
            if not isinstance(text, str):
                if path.suffix != ".py":
                    return
                text = path.read_bytes().decode(errors="replace")
            if file not in self._sources or self._sources[file].text != text:
                self._sources[file] = _Source(text, path.stat().st_mtime)
                self._loads += 1

    def _follow_jinja(self, jinja: Any) -> None:
        def compiled(_environment: object, source: object, _name: object = None, filename: object = None) -> None:
            self.add(filename, source)

        self._after(jinja.Environment, "compile", compiled)

    def _follow_django(self, django: Any) -> None:
        self._after(django.Template, "__init__", lambda template: self.add(template.origin.name, template.source))

    @staticmethod
    def _after(owner: type, name: str, note: Any) -> None:
        """Call `note` after a method, with as many of its positional arguments as it takes."""
        method, taken = getattr(owner, name), note.__code__.co_argcount

        @functools.wraps(method)
        def noted(*args: Any, **kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            with contained("note the code that was loaded"):
                if len(args) >= taken - len(note.__defaults__ or ()):
                    note(*args[:taken])
            return result

        setattr(owner, name, noted)


@functools.cache
def code_of(project: Project) -> LoadedCode:
    """The first call begins to follow what the process loads."""
    code = LoadedCode(project)
    code.follow()
    return code


@functools.lru_cache(maxsize=256)
def _functions(file: str, text: str) -> list[tuple[int, int, str]]:
    """The first line, last line and digest of each function and class, outer ones first. A template is one.

    By indentation, which is many times quicker than parsing, and alike in every version of Python.
    """
    lines = text.split("\n")
    if not file.endswith(".py"):
        return [(1, len(lines), _text_digest(text))]
    code = [(number, line) for number, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")]
    found = []
    for start, (first, opening) in enumerate(code):
        if _DEFINITION.match(opening):
            depth, end = _indent(opening), start + 1
            while end < len(code) and (_indent(code[end][1]) > depth or code[end][1].lstrip().startswith(")")):
                end += 1
            found.append((first, code[end - 1][0], _digest("\n".join(line.strip() for _, line in code[start:end]), 4)))
    return found


@functools.lru_cache(maxsize=_MOST_FILES)
def _function_around(file: str, text: str, line: int) -> str:
    return next((digest for first, last, digest in _functions(file, text)[::-1] if first <= line <= last), "")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@functools.lru_cache(maxsize=_MOST_FILES)
def _text_digest(text: str) -> str:
    """A checkout with other line endings holds the same code."""
    return _digest(text.replace("\r\n", "\n"), 4)


@functools.lru_cache(maxsize=3 * _MOST_FILES)
def _name_digest(name: str) -> str:
    return _digest(name, 5)


def _digest(text: str, length: int) -> str:
    return base64.b64encode(hashlib.sha256(text.encode(errors="replace")).digest()).decode()[:length]
