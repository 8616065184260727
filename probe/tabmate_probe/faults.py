"""A fault in the probe costs a detail of a trace, and never a request."""

import logging

_log = logging.getLogger("tabmate_probe")
_reported: set[str] = set()


def report(task: str, error: Exception) -> None:
    """Log one line, the first time that this task fails. A stack that has run out is the app's own to report."""
    if task not in _reported and not isinstance(error, RecursionError):
        _reported.add(task)
        _log.warning("tabmate: could not %s (%s: %s). The app goes on.", task, type(error).__name__, error)


class contained:
    """Reports an exception of its block, and goes on after it."""

    __slots__ = ("_task",)

    def __init__(self, task: str) -> None:
        self._task = task

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, Exception):
            report(self._task, error)
        return isinstance(error, Exception)
