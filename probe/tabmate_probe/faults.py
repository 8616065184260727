"""A fault in the probe costs a detail of a trace, and never a request."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

_log = logging.getLogger("tabmate_probe")
_reported: set[str] = set()


def report(task: str, error: Exception) -> None:
    """Log one line, the first time that this task fails. A stack that has run out is the app's own to report."""
    if task not in _reported and not isinstance(error, RecursionError):
        _reported.add(task)
        _log.warning("tabmate: could not %s (%s: %s). The app goes on.", task, type(error).__name__, error)


@contextmanager
def contained(task: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        report(task, error)
