"""Loading a patched file in place of the app's own, which is never touched.

A file is known by its real path, so it is found however it is imported: through an editable install, or a link.
"""

from __future__ import annotations

import linecache
import os
import sys
from base64 import b64decode
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any

from tabmate_probe.trial.records import record


def load_in_place(patches: dict[str, dict[str, str]]) -> None:
    names = {os.path.basename(path) for path in patches}  # noqa: PTH119
    get_code, script = SourceFileLoader.get_code, os.path.realpath(sys.argv[0])

    def get_patched_code(loader: Any, module: str) -> CodeType | None:
        """It neither reads nor writes a `.pyc`."""
        path = loader.get_filename(module)
        is_likely = os.path.basename(path) in names or os.path.islink(path)  # noqa: PTH114, PTH119
        patch = patches.get(os.path.realpath(path)) if is_likely else None
        if patch is None:
            return get_code(loader, module)
        source = b64decode(patch["source"])
        # For tracebacks. With no time of change, the entry is never read again from the disk.
        linecache.cache[path] = len(source), None, decode_source(source).splitlines(keepends=True), path
        record("loaded", patch["file"])
        code: CodeType = loader.source_to_code(source, path)
        return code

    def find_script(path: str) -> _Script:
        if script not in patches or os.path.realpath(path) != script:
            raise ImportError
        return _Script(path)

    if patches:
        sys.path_hooks.insert(0, find_script)
        SourceFileLoader.get_code = get_patched_code  # type: ignore[method-assign, assignment]


class _Script:
    """For `python app.py`, which imports nothing. But Python first asks the path hooks whether the file holds a
    `__main__`, as a zip file may. This finds and loads that module, and leaves all as it is for a script.
    """

    def __init__(self, path: str) -> None:
        self._path = path

    def find_spec(self, name: str, _target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return spec_from_file_location(name, self._path, loader=loader) if name == "__main__" else None

    def get_code(self, _name: str) -> CodeType:
        return compile("__loader__.run(globals())", "<string>", "exec")

    def run(self, variables: dict[str, Any]) -> None:
        sys.path[sys.path.index(self._path)] = str(Path(self._path).resolve().parent)
        loader = SourceFileLoader("__main__", self._path)
        variables.update(__spec__=None, __package__=None, __cached__=None, __loader__=loader)
        exec(loader.get_code("__main__") or "", variables)
