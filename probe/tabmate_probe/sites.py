"""Which frames are the app's own, and the place in its code or templates that each stands for.

The only local variable that is ever read is the node that Django is rendering, for its file and line.
"""

import sys
import sysconfig
from collections.abc import Container, Iterable
from enum import Enum
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_PACKAGE_FOLDERS = {"site-packages", "dist-packages", "__pypackages__"}
_MAX_FILES = 20_000  # code that is compiled at run time can bring a new name each time


class Site(NamedTuple):
    file: str
    line: int
    function: str  # empty in a template

    def attributes(self) -> dict[str, str | int]:
        attributes: dict[str, str | int] = {"code.file.path": self.file, "code.line.number": self.line}
        if self.function:
            attributes["code.function.name"] = self.function
        return attributes


class _Source(Enum):
    OWN = 1
    DJANGO_TEMPLATE_ENGINE = 2


class Project:
    def __init__(self, root: str) -> None:
        self._root = Path(root).resolve()
        interpreter = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]
        self._foreign = [Path(folder).resolve() for folder in interpreter]
        self._foreign.append(Path(__file__).resolve().parent)
        self._paths: dict[str, str] = {}
        self._sources: dict[str, _Source | None] = {}

    def site_above(self, frame: FrameType | None, outside: Container[FrameType]) -> Site | None:
        """The app's nearest line, from `frame` up to the first frame that is `outside` the request."""
        sources = self._sources
        while frame is not None:
            # This runs for every frame of every query, so a library's frame costs one look-up and no call.
            if sources.get(frame.f_code.co_filename, True):
                if frame in outside:
                    return None
                site = self.site_of(frame, frame.f_lineno)
                if site:
                    return site
            frame = frame.f_back
        return None

    def first_site(self, frames: Iterable[FrameType], outside: Container[FrameType]) -> Site | None:
        sites = (self.site_of(frame, frame.f_lineno) for frame in frames if frame not in outside)
        return next(filter(None, sites), None)

    def own_frames(self, frame: FrameType | None) -> set[FrameType]:
        frames = set()
        while frame is not None:
            filename = frame.f_code.co_filename
            if self._sources.get(filename, True) and self._source(filename):
                frames.add(frame)
            frame = frame.f_back
        return frames

    def site_of(self, frame: FrameType, line: int | None) -> Site | None:
        code = frame.f_code
        source = self._source(code.co_filename)
        if source is None or line is None:
            return None
        if source is _Source.DJANGO_TEMPLATE_ENGINE:
            return self._django_site(frame) if code.co_name == "render_annotated" else None
        path = self._own_path(code.co_filename)
        jinja_template = frame.f_globals.get("__jinja_template__")
        if jinja_template is not None:
            return Site(path, jinja_template.get_corresponding_lineno(line), "")
        return Site(path, line, _function_name(frame))

    def _django_site(self, frame: FrameType) -> Site | None:
        node = frame.f_locals.get("self")
        origin = getattr(node, "origin", None)
        token = getattr(node, "token", None)
        if origin is None or token is None:
            return None
        path = self._own_path(str(origin.name))
        return Site(path, token.lineno, "") if path else None

    def _source(self, filename: str) -> _Source | None:
        if filename in self._sources:
            return self._sources[filename]
        source = None
        if Path(filename).parts[-3:] == ("django", "template", "base.py"):
            source = _Source.DJANGO_TEMPLATE_ENGINE
        elif self._own_path(filename):
            source = _Source.OWN
        self._sources[filename] = source
        return source

    def _own_path(self, filename: str) -> str:
        """The path from the project's root, or "" for a file that is not the app's."""
        path = self._paths.get(filename)
        if path is None:
            if len(self._paths) >= _MAX_FILES:
                self._paths.clear()
                self._sources.clear()
            path = self._paths[filename] = self._locate(filename)
        return path

    def _locate(self, filename: str) -> str:
        if filename.startswith("<") or _PACKAGE_FOLDERS.intersection(Path(filename).parts):
            return ""
        file = Path(filename).resolve()
        # Compiled extensions name source files that are not there.
        if any(map(file.is_relative_to, self._foreign)) or not file.is_file():
            return ""
        # An app that lies outside the folder it was started in is named as it is imported.
        for base in (self._root, *(Path(entry).resolve() for entry in sys.path)):
            if file.is_relative_to(base):
                return file.relative_to(base).as_posix()
        return file.name


def _function_name(frame: FrameType) -> str:
    """As in `Order.total`. A comprehension or a lambda goes by the function that holds it."""
    code = frame.f_code
    name: str = getattr(code, "co_qualname", code.co_name)  # new in Python 3.11
    if "<" not in name:
        return name
    named = [part for part in name.split(".<locals>.") if not part.startswith("<")]
    if named:
        return named[-1]
    caller = frame.f_back
    if name != "<module>" and caller and caller.f_code.co_filename == code.co_filename:
        return _function_name(caller)
    return name
