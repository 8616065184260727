"""The app's own frames, as places where a query is built."""

from __future__ import annotations

import itertools
import sys
import traceback
from types import CodeType, FrameType

from tabmate_probe.auto.orm.generic import is_generic, parameters_of, special_class
from tabmate_probe.auto.orm.results import Origin
from tabmate_probe.definitions import class_place, function_name
from tabmate_probe.sites import Project

_CALLERS = 3
_MOST_KNOWN = 20_000

# By the id of the code, which is slow to hash, the instruction and the form. Each holds its code, and so its id.
_origins: dict[tuple[int, int, str], tuple[Origin | None, CodeType]] = {}


def origins_from(
    frame: FrameType | None, project: Project, form: str = "query", model: type | None = None
) -> tuple[Origin, ...]:
    """The expression that this frame is running, then the calls that led to it: a helper may return its query."""
    origins: list[Origin] = []
    callee = None
    while model and frame and (origin := origin_at(frame, project, "generic")) and is_generic(frame, model, callee):
        origins += [origin] if callee else [origin, *_override(frame, model, project)]
        callee, frame = frame, frame.f_back
    for _ in range(1 + _CALLERS):
        origin = frame and origin_at(frame, project, "caller" if origins else form)
        if not frame or not origin:
            break
        origins.append(origin)
        frame = frame.f_back
    return tuple(origins)


def origin_at(frame: FrameType, project: Project, form: str) -> Origin | None:
    """None unless the frame is of the app's own Python."""
    code = frame.f_code
    key = id(code), frame.f_lasti, form
    known = _origins.get(key)
    if known is None:
        file = project.own_path(code.co_filename)
        origin = None
        if file.endswith(".py"):
            origin = Origin(form, file, frame.f_lineno, function_name(frame), _end(code, frame.f_lasti))
        if len(_origins) >= _MOST_KNOWN:
            _origins.clear()
        known = _origins[key] = origin, code
    return known[0]


def class_origin(heir: type, method: str, project: Project) -> tuple[Origin, ...]:
    """The class, as the place to override the method that it inherits."""
    place = class_place(heir)
    file = place and project.own_path(place.file)
    if not place or not file:
        return ()
    return (Origin("class", file, place.line, heir.__name__, None, method, parameters_of(getattr(heir, method))),)


def within_reach(origins: tuple[Origin, ...]) -> tuple[Origin, ...]:
    """Call it as the query runs: a generic function that has not returned by then hands the query to no caller."""
    generic = origins and [origin for origin in origins if origin.form == "generic"]
    if not generic:
        return origins
    names = {origin.function.rpartition(".")[2] for origin in generic}
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name in names)
    running = set(map(function_name, frames))
    reached = itertools.takewhile(lambda origin: origin.form != "generic" or origin.function not in running, origins)
    return (*(origin for origin in reached if origin.form != "generic"), generic[0])


def _override(frame: FrameType, model: type, project: Project) -> tuple[Origin, ...]:
    heir, method = special_class(frame, model), frame.f_code.co_name
    is_inherited = getattr(getattr(heir, method, None), "__code__", None) is frame.f_code
    return class_origin(heir, method, project) if heir and is_inherited else ()


def _end(code: CodeType, instruction: int) -> tuple[int, int] | None:
    if sys.version_info < (3, 11):
        return None
    _, line, _, column = next(itertools.islice(code.co_positions(), instruction // 2, None))
    return (line, column) if line and column else None
