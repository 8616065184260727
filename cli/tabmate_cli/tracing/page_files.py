"""Naming the files of a page's report as the project does. Only names are compared: no file is opened."""

import os
import posixpath
import re
from collections import defaultdict
from pathlib import Path
from time import monotonic
from typing import Any
from urllib.parse import unquote

_NOT_THE_APPS = {"node_modules", "site-packages", "dist-packages", "__pycache__"}
_MOST_ENTRIES = 200_000
_FRESH_SECONDS = 10
# As in `webpack://shop/./src/cart.js` and `turbopack:///[project]/src/cart.js`.
_BUNDLERS_PREFIX = re.compile(r"(?!https?:)[\w-]+://[^/]*/(?:\[project\]/|\([\w-]+\)/)?")


class ProjectFiles:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._by_name: dict[str, list[str]] = {}
        self._listed = -float("inf")

    def rename_in(self, part: Any) -> None:
        """`part` is a report's JSON, or any part of it."""
        if isinstance(part, dict):
            if isinstance(file := part.get("file"), str) and not (part.get("is_inline") or part.get("is_library")):
                part["file"] = self.path_of(file, is_mapped=bool(part.get("is_mapped"))) or file
            part = list(part.values())
        for inner in part if isinstance(part, list) else ():
            self.rename_in(inner)

    def path_of(self, file: str, *, is_mapped: bool) -> str | None:
        """The one file whose path ends as this does. An address's first folder may be only where it is served."""
        if file.startswith(("http:", "https:")):
            return None
        named = unquote(_BUNDLERS_PREFIX.sub("/", file.partition("?")[0], count=1))
        path = posixpath.normpath(f"/{named.lstrip('/')}").removeprefix("/@fs")
        path = path.removeprefix(f"{self._root.as_posix()}/").lstrip("/")
        candidates = self._files_named(posixpath.basename(path))
        if is_mapped and path in candidates:
            return path
        for ending in (path,) if is_mapped else (path, path.partition("/")[2]):
            if fitting := [one for one in candidates if f"/{one}".endswith(f"/{ending}")]:
                return fitting[0] if len(fitting) == 1 else None
        return None

    def _files_named(self, name: str) -> list[str]:
        if monotonic() > self._listed + _FRESH_SECONDS:
            self._by_name, self._listed = self._list(), monotonic()
        return [path for path in self._by_name.get(name, ()) if not (self._root / path).is_symlink()]

    def _list(self) -> dict[str, list[str]]:
        """Nothing, for a folder that is too large to list: a second file might fit."""
        by_name = defaultdict(list)
        count = 0
        for folder, folders, names in os.walk(self._root):  # which follows no link
            folders[:] = [one for one in folders if one not in _NOT_THE_APPS and not one.startswith(".")]
            count += 1 + len(names)
            if count > _MOST_ENTRIES:
                return {}
            relative = Path(folder).relative_to(self._root)
            for name in names:
                by_name[name].append((relative / name).as_posix())
        return by_name
