"""What a request's span is given as it ends, so that Tabmate can tell whether a later request proves a fix."""

import functools
from collections.abc import Callable, Mapping
from time import time_ns
from typing import Any

from tabmate_probe import faults, loaded_code
from tabmate_probe.activities import Activity, open_activities
from tabmate_probe.loaded_code import code_of

# Each gives more attributes. They are called in the request's own context.
describers: list[Callable[[Activity], Mapping[str, str]]] = [
    lambda request: {loaded_code.ATTRIBUTE: code_of(request.project).listing()}
]
# One that returns true for a request's span has more to add, and ends it later with the function that it is given.
holders: list[Callable[[Any, Callable[[], None]], bool]] = []


def describe_requests(spans: Any) -> None:
    """A processor hears of a span's end only once it can no longer be changed, so the class's `end` is wrapped."""
    end = spans.end

    @functools.wraps(end)
    def end_described(span: Any, end_time: int | None = None) -> None:
        is_a_request = span.parent is None or span.kind.name in ("SERVER", "CONSUMER")
        request = open_activities.get(span.context.span_id) if is_a_request else None
        if request:
            end_time = end_time or time_ns()  # the time that this takes is not the request's
            for describe in describers:
                try:
                    for name, value in describe(request).items():
                        if value:
                            span.set_attribute(name, value)
                except Exception as error:
                    faults.report("describe a request", error)
            if any(hold(span, functools.partial(end, span, end_time)) for hold in holders):
                return
        end(span, end_time)

    spans.end = end_described
