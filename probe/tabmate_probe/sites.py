"""Which frames are the app's own, and the place in its code or templates that each stands for.

The only local variables read here are the template node or serializer that Django is rendering, for its place.
"""

import sys
import sysconfig
from collections.abc import Container, Iterable, Iterator
from enum import Enum
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from tabmate_probe.definitions import class_place, function_name

_PACKAGE_FOLDERS = {"site-packages", "dist-packages", "__pypackages__"}
_MAX_NAMED_LINES = 2000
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
    SERIALIZER = 3  # Django REST framework's, which can serve a whole request with no line of the app's running
    NEXT_HANDLER = 4  # what middleware calls to pass a request on, so the middleware is not to blame for what follows
    LOOP = 5  # goes over the app's rows for it


_FRAMEWORK_FILES = {
    "/django/template/defaulttags.py": _Source.LOOP,
    "/django/contrib/admin/templatetags/admin_list.py": _Source.LOOP,
    "/django/template/base.py": _Source.DJANGO_TEMPLATE_ENGINE,
    "/rest_framework/serializers.py": _Source.SERIALIZER,
    "/django/core/handlers/exception.py": _Source.NEXT_HANDLER,
    "/starlette/middleware/base.py": _Source.NEXT_HANDLER,
    "/starlette/middleware/exceptions.py": _Source.NEXT_HANDLER,
}


class Project:
    def __init__(self, root: str) -> None:
        self._root = Path(root).resolve()
        interpreter = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]
        self._foreign = [Path(folder).resolve() for folder in interpreter]
        self._foreign.append(Path(__file__).resolve().parent)
        self.named_lines: set[tuple[str, int]] = set()  # of the sites that were found, with their files
        self._paths: dict[str, str] = {}
        self._sources: dict[str, _Source | None] = {}

    def site_above(self, frame: FrameType | None, outside: Container[FrameType]) -> Site | None:
        """The app's nearest line, from `frame` up."""
        return self.first_site(self._known_frames(frame), outside)

    def first_site(self, stack: Iterable[tuple[FrameType, int]], outside: Container[FrameType] = ()) -> Site | None:
        """`stack` has each frame with its line, innermost first. It is read up to one that is `outside` the request."""
        site = self._first_site(stack, outside)
        if site and len(self.named_lines) < _MAX_NAMED_LINES:
            self.named_lines.add((site.file, site.line))
        return site

    def _first_site(self, stack: Iterable[tuple[FrameType, int]], outside: Container[FrameType]) -> Site | None:
        serializers = []
        for frame, line in stack:
            source = self._source(frame.f_code.co_filename)
            if source is _Source.NEXT_HANDLER or frame in outside:
                break
            if source is _Source.OWN and line:
                return self._own_site(frame, line)
            if source is _Source.DJANGO_TEMPLATE_ENGINE and frame.f_code.co_name == "render_annotated":
                site = self._django_site(frame)
                if site:
                    return site
            elif source is _Source.SERIALIZER and frame.f_code.co_name == "to_representation":
                serializers.append(frame)
        return next(filter(None, map(self._serializer_site, serializers)), None)

    def own_frames(self, frame: FrameType | None) -> set[FrameType]:
        return {known for known, _ in self._known_frames(frame) if self._source(known.f_code.co_filename)}

    def looping_frames(self, frame: FrameType | None, outside: Container[FrameType]) -> list[FrameType]:
        """The app's own frames within the request, and those in which a framework goes over rows for it."""
        frames = []
        sources = self._sources
        while frame is not None:
            filename = frame.f_code.co_filename
            if sources.get(filename, True):
                source = self._source(filename)
                if source is _Source.NEXT_HANDLER or frame in outside:
                    break
                if source in (_Source.OWN, _Source.LOOP, _Source.SERIALIZER):
                    frames.append(frame)
            frame = frame.f_back
        return frames

    def _known_frames(self, frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
        """This runs for every frame of every query, so a library's frame costs one look-up and no call."""
        sources = self._sources
        while frame is not None:
            if sources.get(frame.f_code.co_filename, True):
                yield frame, frame.f_lineno
            frame = frame.f_back

    def _own_site(self, frame: FrameType, line: int) -> Site:
        path = self.own_path(frame.f_code.co_filename)
        jinja_template = frame.f_globals.get("__jinja_template__")
        if jinja_template is not None:
            return Site(path, jinja_template.get_corresponding_lineno(line), "")
        return Site(path, line, function_name(frame))

    def _django_site(self, frame: FrameType) -> Site | None:
        node = frame.f_locals.get("self")
        origin = getattr(node, "origin", None)
        token = getattr(node, "token", None)
        if origin is None or token is None:
            return None
        path = self.own_path(str(origin.name))
        return Site(path, token.lineno, "") if path else None

    def _serializer_site(self, frame: FrameType) -> Site | None:
        """The serializer's class, named with the field that it is reading."""
        serializer: type = type(frame.f_locals.get("self"))
        field = getattr(frame.f_locals.get("field"), "field_name", None)
        place = class_place(serializer) if field else None
        path = place and self.own_path(place.file)
        return Site(path, place.line, f"{serializer.__name__}.{field}") if place and path else None

    def _source(self, filename: str) -> _Source | None:
        if filename in self._sources:
            return self._sources[filename]
        path = Path(filename).as_posix()
        source = next((source for ending, source in _FRAMEWORK_FILES.items() if path.endswith(ending)), None)
        if source is None and self.own_path(filename):
            source = _Source.OWN
        self._sources[filename] = source
        return source

    def own_path(self, filename: str) -> str:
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
