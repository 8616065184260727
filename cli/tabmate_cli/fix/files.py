"""Reading the app's files, and writing a proved patch to them."""

import difflib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from time import time_ns

from tabmate.analysis.fix.sources import Unwritable
from tabmate.errors import SetupError


class Files:
    """Make it before the first run: a file that changes after that is not the one whose lines were recorded."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._began = time_ns()
        self._read: dict[str, bytes] = {}

    def path(self, file: str) -> Path:
        return self._root / file

    def read(self, file: str) -> bytes:
        path = self.path(file)
        if not path.is_file() or not path.resolve().is_relative_to(self._root):
            raise Unwritable(f"{file} lies outside this folder")
        if path.resolve() != path:
            raise Unwritable(f"{file} is reached through a link")
        if self._began < path.stat().st_mtime_ns <= time_ns():
            raise Unwritable(f"{file} was changed while the command ran")
        try:
            return self._read.setdefault(file, path.read_bytes())
        except OSError as error:
            raise Unwritable(f"{file} cannot be read: {error.strerror}") from None

    def is_as_read(self, file: str) -> bool:
        path = self.path(file)
        return path.resolve() == path and path.is_file() and path.read_bytes() == self._read[file]

    def write(self, patched: Mapping[str, bytes]) -> None:
        """Each is written beside its file first, so that a full disk leaves all as they were."""
        ready: dict[Path, Path] = {}
        try:
            for file, content in patched.items():
                path = self.path(file)
                descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
                ready[path] = Path(name)
                with os.fdopen(descriptor, "wb") as stream:
                    stream.write(content)
                shutil.copymode(path, name)
            for path, written in ready.items():
                written.replace(path)
        except OSError as error:
            raise SetupError(f"The patch cannot be written: {error.strerror}.") from None
        finally:
            for written in ready.values():
                written.unlink(missing_ok=True)


def unified_diff(file: str, before: bytes, after: bytes) -> bytes:
    """As `git apply` and `patch -p1` read it."""
    names = os.fsencode(f"a/{file}"), os.fsencode(f"b/{file}")
    lines = difflib.diff_bytes(difflib.unified_diff, before.splitlines(True), after.splitlines(True), *names)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
