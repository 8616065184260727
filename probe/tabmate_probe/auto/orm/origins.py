"""The app's own frames, as places where a query is built."""

from __future__ import annotations

import itertools
import sys
from functools import lru_cache
from types import CodeType, FrameType

from tabmate_probe.auto.orm.results import Origin
from tabmate_probe.definitions import function_name
from tabmate_probe.sites import Project

_CALLERS = 3


def origins_from(frame: FrameType | None, project: Project, form: str = "query") -> tuple[Origin, ...]:
    """The expression that this frame is running, then the calls that led to it: a helper may return its query."""
    origins: list[Origin] = []
    while frame is not None and len(origins) <= _CALLERS:
        code = frame.f_code
        file = project.own_path(code.co_filename)
        if not file.endswith(".py"):
            break
        end = _end(code, frame.f_lasti)
        origins.append(Origin("caller" if origins else form, file, frame.f_lineno, function_name(frame), end))
        frame = frame.f_back
    return tuple(origins)


@lru_cache(maxsize=4096)
def _end(code: CodeType, instruction: int) -> tuple[int, int] | None:
    if sys.version_info < (3, 11):
        return None
    _, line, _, column = next(itertools.islice(code.co_positions(), instruction // 2, None))
    return (line, column) if line and column else None
