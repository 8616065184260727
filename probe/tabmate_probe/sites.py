"""Which frames are the app's own, and the place in its code or templates that each stands for.

The only local variables read here are the template node or serializer that Django is rendering, for its place.
"""

import functools
import itertools
import os
import sys
import sysconfig
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

from tabmate_probe.definitions import class_place, function_name

_PACKAGE_FOLDERS = {"site-packages", "dist-packages", "__pypackages__"}
_MAX_NAMED_LINES = 2000
_MAX_FILES = _MAX_SITES = 20_000  # code that is compiled at run time can bring a new name each time


class Site(NamedTuple):
    file: str
    line: int
    function: str  # empty in a template

    def attributes(self) -> dict[str, str | int]:
        attributes: dict[str, str | int] = {"code.file.path": self.file, "code.line.number": self.line}
        if self.function:
            attributes["code.function.name"] = self.function
        return attributes


# What a file is to the probe.
_OWN = "own"
_TEMPLATE_ENGINE = "template engine"  # Django's
_SERIALIZER = "serializer"  # Django REST framework's, which can serve a whole request with no line of the app's running
_NEXT_HANDLER = "next handler"  # what middleware calls to pass a request on, so it is not to blame for what follows
_LOOP = "loop"  # goes over the app's rows for it

_FRAMEWORK_FILES = {
    "/django/template/defaulttags.py": _LOOP,
    "/django/contrib/admin/templatetags/admin_list.py": _LOOP,
    "/django/template/base.py": _TEMPLATE_ENGINE,
    "/rest_framework/serializers.py": _SERIALIZER,
    "/django/core/handlers/exception.py": _NEXT_HANDLER,
    "/starlette/middleware/base.py": _NEXT_HANDLER,
    "/starlette/middleware/exceptions.py": _NEXT_HANDLER,
}


class Project:
    def __init__(self, root: str) -> None:
        self._root = _as_folder(root)
        interpreter = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]
        self._foreign = tuple(map(_as_folder, [*interpreter, str(Path(__file__).resolve().parent)]))
        self.named_lines: set[tuple[str, int]] = set()  # of the sites that were found, with their files
        self._paths: dict[str, str] = {}
        self._sources: dict[str, str] = {}  # empty for a library's file
        # By the id of the code, which is slow to hash, and the line. Each holds its code, so that the id stays its own.
        self._own_sites: dict[tuple[int, int], tuple[Site, CodeType]] = {}
        self._template_site = functools.lru_cache(_MAX_NAMED_LINES)(self._find_template_site)

    def site_above(self, frame: FrameType | None, outside: Container[FrameType]) -> Site | None:
        """The app's nearest line, from `frame` up."""
        source_of = self._sources.get
        while frame is not None and not source_of(frame.f_code.co_filename, True):
            frame = frame.f_back
        # Most often that is a line of the app's which has been seen before.
        known = frame and frame not in outside and self._own_sites.get((id(frame.f_code), frame.f_lineno))
        return known[0] if known else self.first_site(self._known_frames(frame), outside)

    def first_site(self, stack: Iterable[tuple[FrameType, int]], outside: Container[FrameType] = ()) -> Site | None:
        """`stack` has each frame with its line, innermost first. It is read up to one that is `outside` the request."""
        serializers = []
        for frame, line in stack:
            code = frame.f_code
            source = self._sources.get(code.co_filename) or self._source(code.co_filename)
            if source is _NEXT_HANDLER or frame in outside:
                break
            if source is _OWN and line:
                known = self._own_sites.get((id(code), line))
                return known[0] if known else self._own_site(frame, line)
            if source is _TEMPLATE_ENGINE and code.co_name == "render_annotated":
                site = self._django_site(frame)
                if site:
                    return site
            elif source is _SERIALIZER and code.co_name == "to_representation":
                serializers.append(frame)
        return next(filter(None, map(self._serializer_site, serializers)), None)

    def own_frames(self, frame: FrameType | None) -> set[FrameType]:
        return {known for known, _ in self._known_frames(frame) if self._source(known.f_code.co_filename)}

    def looping_frames(self, frame: FrameType | None, outside: Container[FrameType]) -> list[FrameType]:
        """The app's own frames within the request, and those in which a framework goes over rows for it."""
        frames = []
        sources = self._sources
        while frame is not None:
            source = sources.get(frame.f_code.co_filename)
            if source is None:
                source = self._source(frame.f_code.co_filename)
            if source:
                if source is _NEXT_HANDLER or frame in outside:
                    break
                if source is not _TEMPLATE_ENGINE:
                    frames.append(frame)
            frame = frame.f_back
        return frames

    def _known_frames(self, frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
        """This runs for every frame of every query, so a library's frame costs one look-up and no call."""
        source_of = self._sources.get
        while frame is not None:
            source = source_of(frame.f_code.co_filename, True)
            if source and (source is not _TEMPLATE_ENGINE or frame.f_code.co_name == "render_annotated"):
                yield frame, frame.f_lineno
            frame = frame.f_back

    def _own_site(self, frame: FrameType, line: int) -> Site:
        path = self.own_path(frame.f_code.co_filename)
        jinja_template = frame.f_globals.get("__jinja_template__")
        if jinja_template is None:
            site = self._named(path, line, function_name(frame))
        else:
            site = self._named(path, jinja_template.get_corresponding_lineno(line), "")
        if len(self._own_sites) >= _MAX_SITES:
            self._own_sites.clear()
        self._own_sites[id(frame.f_code), line] = site, frame.f_code
        return site

    def _django_site(self, frame: FrameType) -> Site | None:
        node = frame.f_locals.get("self")
        try:
            return self._template_site(node.origin.name, node.token.lineno)  # type: ignore[union-attr]
        except AttributeError:  # it was made by code, and not from a file
            return None

    def _find_template_site(self, name: object, line: int) -> Site | None:
        path = self.own_path(str(name))
        return self._named(path, line, "") if path else None

    def _serializer_site(self, frame: FrameType) -> Site | None:
        """The serializer's class, named with the field that it is reading."""
        serializer: type = type(frame.f_locals.get("self"))
        field = getattr(frame.f_locals.get("field"), "field_name", None)
        place = class_place(serializer) if field else None
        path = place and self.own_path(place.file)
        return self._named(path, place.line, f"{serializer.__name__}.{field}") if place and path else None

    def _named(self, file: str, line: int, function: str) -> Site:
        if len(self.named_lines) < _MAX_NAMED_LINES:
            self.named_lines.add((file, line))
        return Site(file, line, function)

    def _source(self, filename: str) -> str:
        source = self._sources.get(filename)
        if source is None:
            path = filename.replace(os.sep, "/")
            source = next((source for ending, source in _FRAMEWORK_FILES.items() if path.endswith(ending)), "")
            source = self._sources[filename] = source or (_OWN if self.own_path(filename) else "")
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
        """It runs for each file that the process imports, where `pathlib` would be slow."""
        if filename.startswith("<") or not _PACKAGE_FOLDERS.isdisjoint(filename.replace(os.sep, "/").split("/")):
            return ""
        file = os.path.realpath(filename)
        # Compiled extensions name source files that are not there.
        if file.startswith(self._foreign) or not Path(file).is_file():
            return ""
        # An app that lies outside the folder it was started in is named as it is imported.
        for base in itertools.chain([self._root], map(_as_folder, sys.path)):
            if file.startswith(base):
                return file.removeprefix(base).replace(os.sep, "/")
        return Path(file).name


def _as_folder(path: str) -> str:
    """What the real path of each file beneath it starts with."""
    return os.path.realpath(path).rstrip(os.sep) + os.sep
