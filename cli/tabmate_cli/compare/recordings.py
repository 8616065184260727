"""The spans of a recording, which is a file or a folder of files."""

import sys
from pathlib import Path

from tabmate.analysis.formats import NoSpans, NotATrace, read
from tabmate.analysis.spans import Span
from tabmate.errors import BadInput, TabmateError, TooLarge
from tabmate_cli.terminal import plain
from tabmate_cli.trace_files import read_file

_SUFFIXES = {".json", ".jsonl", ".ndjson", ".har", ".pb", ".binpb", ".bin", ".otlp", ".gz"}
_MOST_SPANS = 1_000_000


def read_recording(path: Path) -> list[Span]:
    if not path.is_dir():
        return _read(path, in_folder=False)
    spans: list[Span] = []
    for file in _trace_files(path):
        spans += _read(file, in_folder=True)
        if len(spans) > _MOST_SPANS:
            raise TooLarge(f"{path}: This folder holds more than {_MOST_SPANS:,} spans. Compare a shorter stretch.")
    if not spans:
        raise BadInput(f"{path}: This folder holds no traces in files that end in {', '.join(sorted(_SUFFIXES))}.")
    return spans


def _trace_files(folder: Path) -> list[Path]:
    """Without hidden ones, such as the `._traces.json` that macOS puts into an archive."""
    files = (file for file in folder.rglob("*") if file.suffix.lower() in _SUFFIXES and file.is_file())
    return sorted(file for file in files if not any(part.startswith(".") for part in file.relative_to(folder).parts))


def _read(file: Path, *, in_folder: bool) -> list[Span]:
    data = read_file(file)
    try:
        recording = read(data)
    except TabmateError as error:
        # A damaged file is never left out, since the rest would pass for the whole recording.
        if not (in_folder and isinstance(error, NoSpans | NotATrace)):
            raise BadInput(f"{file}: {error.message}") from None
        print(plain(f"tabmate: Left out {file}. {error.message}"), file=sys.stderr)
        return []
    return recording.apart_from_others(str(file)).spans
