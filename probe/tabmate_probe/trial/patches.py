"""Loading a patched file in place of the app's own, which is never touched.

A file is known by its real path, so it is found however it is imported: through an editable install, or a link.
"""

from __future__ import annotations

import linecache
import os
from base64 import b64decode
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType
from typing import Any

from tabmate_probe.trial.records import record


def load_in_place(patches: dict[str, dict[str, str]]) -> None:
    names = {os.path.basename(path) for path in patches}  # noqa: PTH119
    get_code = SourceFileLoader.get_code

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

    if patches:
        SourceFileLoader.get_code = get_patched_code  # type: ignore[method-assign, assignment]
