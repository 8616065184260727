"""Calling on behalf of the app, so that a warning names the app's line and meets its filters, and not the probe's."""

import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from tabmate_probe.definitions import qualified_name

_MOST_LINES = 10_000
_CALL = (lambda function, args, kwargs: function(*args, **kwargs)).__code__  # all on one line

_stand_ins: dict[tuple[str, int], FunctionType] = {}


def as_caller() -> Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]:
    """For a hook: a function that makes a call from a frame with the file, line and module of the hook's caller."""
    frame = sys._getframe(1)
    frame = frame.f_back or frame
    code = frame.f_code
    place = code.co_filename, frame.f_lineno or 0
    stand_in = _stand_ins.get(place)
    if stand_in is None or stand_in.__globals__ is not frame.f_globals:
        if len(_stand_ins) >= _MOST_LINES:
            _stand_ins.clear()
        placed = _CALL.replace(co_filename=code.co_filename, co_firstlineno=place[1], co_name=code.co_name)
        if sys.version_info >= (3, 11):
            placed = placed.replace(co_qualname=code.co_qualname)
        else:
            placed = placed.replace(co_name=qualified_name(code))
        stand_in = _stand_ins[place] = FunctionType(placed, frame.f_globals)
    return stand_in


def hide_hook(error: Exception) -> None:
    """For a hook that is about to `raise` again: take its frame and its stand-in's out of the traceback."""
    below = error.__traceback__ and error.__traceback__.tb_next
    if below and below.tb_frame.f_code.co_code == _CALL.co_code:
        below = below.tb_next
    if error.__traceback__:
        error.__traceback__.tb_next = below  # Python 3.10 raises again with the traceback that it caught
    error.__traceback__ = below
