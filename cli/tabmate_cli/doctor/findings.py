"""What a check says."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from structlog.testing import capture_logs


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "fault"]
    text: str


def ok(text: str) -> Finding:
    return Finding("ok", text)


def note(text: str) -> Finding:
    """It works, though perhaps not as meant."""
    return Finding("note", text)


def fault(text: str) -> Finding:
    """What is wrong, and then how to fix it."""
    return Finding("fault", text)


def place(url: str) -> str:
    """The address without its credentials and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@contextmanager
def warnings_logged() -> Iterator[list[str]]:
    """What a service would have put in its log, as sentences. The list is filled when the block ends."""
    sentences: list[str] = []
    with capture_logs() as entries:
        yield sentences
    for entry in entries:
        if entry["log_level"] in ("warning", "error"):
            reason = entry.get("reason")
            sentences.append(f"{entry['event'].rstrip('.')}: {reason}." if reason else entry["event"])
