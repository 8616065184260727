"""The events of a trial. Each is written at once, since a test run may kill its server."""

from __future__ import annotations

import json
import os
import zlib
from base64 import b64encode
from functools import cache
from pathlib import Path

# Taken now, since a test may freeze the clock or fake the file system.
_open, _write = os.open, os.write
_folder = Path()


def write_to(folder: Path) -> None:
    global _folder  # noqa: PLW0603
    _folder = folder


def record(event: str, text: str = "", request: str = "", data: bytes = b"") -> None:
    packed = b64encode(zlib.compress(data, 1)).decode() if data else ""
    line = json.dumps({"event": event, "request": request, "text": text, "data": packed})
    _write(_file(os.getpid()), line.encode() + b"\n")


@cache
def _file(_process: int) -> int:
    """All processes append to one file, so its order is that of the events."""
    return _open(f"{_folder}/records", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
