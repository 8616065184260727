"""The rows that one request has read, and the queries that it makes for each of them."""

from __future__ import annotations

import json
import traceback
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from tabmate_probe.auto.orm.results import Origin, Result, Step
from tabmate_probe.definitions import variables_in

_ROWS_OF_A_RESULT = 200  # two would show a loop, but one with a condition may pass over many
_ROWS_OF_A_REQUEST = 20_000
_STATEMENTS = 1000
_PLACES = 6
# A query for each hundredth row is a batch, though its loop's variable still holds the batch's last row.
_ROWS_APART = 10


class Row(NamedTuple):
    result: Result
    number: int


class Load(NamedTuple):
    """A relation or a field that is being loaded for one row."""

    row: Row
    step: Step
    how: str  # "relation", "field", "expired", "count", "exists" or "altered"
    method: str = ""  # that altered the relation's query, such as "filter"
    prefetched: bool = False
    commit: Origin | None = None  # that expired the row


class _Turn(NamedTuple):
    held: dict[tuple[int, str], Row]  # by the id of a function's code, and a variable's name
    parameters: object


class Rows:
    def __init__(self) -> None:
        self.has_a_list = False
        self.latest: dict[object, Result] = {}  # by model, for an eager load that does not name the rows that it serves
        self.last_commit: list[Origin] = []  # the calls that led to it, the innermost first
        # Weakly, since a row that stayed in SQLAlchemy's identity map would save the app a query.
        self._objects: dict[int, tuple[Callable[[], object], Row]] = {}
        self._values: dict[object, Row] = {}
        self._turns: dict[object, _Turn] = {}
        self._followed = 0
        self._facts: dict[object, str] = {}

    def add(self, result: Result, instance: object) -> Row | None:
        """None once the result has as many rows as are followed."""
        row = self._next_row(result)
        if row:
            self._objects[id(instance)] = weakref.ref(instance), row
        return row

    def add_values(self, result: Result, values: object) -> None:
        """A row that is a dictionary, a tuple or a bare value. A loop may unpack a tuple, so its first value counts."""
        row = self._next_row(result)
        if row is None:
            return
        if isinstance(values, dict | tuple):
            self._objects[id(values)] = (lambda: values), row
        key = values[0] if isinstance(values, tuple) and values else values
        if _is_a_key(key):
            self._values[key] = row

    def find(self, instance: object) -> Row | None:
        known = self._objects.get(id(instance))
        return known[1] if known and known[0]() is instance else None

    def fact_of_load(self, load: Load, annotation: Callable[[Load], object] | None) -> str:
        """The loop that a load is part of, from its second row, and else nothing."""
        result = load.row.result
        if not result.is_repeated_load(load.row.number, load.how, load.step.name):
            return ""
        if load.how == "relation":
            result.branch(load.step).is_for_many = True
        key = result, result.top(), *load[1:]
        if key not in self._facts:
            details = {
                "method": load.method,
                "prefetched": load.prefetched,
                "annotation": annotation and annotation(load),
                "cause": load.commit and load.commit._asdict(),
            }
            self._facts[key] = self._fact(result, load.how, load.step, details)
        return self._facts[key]

    def fact_of_query(self, statement: str, parameters: Any, stack: list[FrameType], built_at: Origin | None) -> str:
        """The same for any other query: it last ran from the same stack, while a variable held another row."""
        key = statement, *[(id(frame.f_code), frame.f_lineno) for frame in stack]
        last = self._turns.get(key)
        if last is None and len(self._turns) >= _STATEMENTS:
            return ""
        turn = self._turns[key] = _Turn(self._held(stack, parameters), parameters)
        for variable, row in turn.held.items():
            before = last and last.held.get(variable)
            if last and before and before.result is row.result and 0 < abs(row.number - before.number) <= _ROWS_APART:
                how = "same" if last.parameters == parameters else "query"
                fact_key = row.result, how, built_at, statement
                if fact_key not in self._facts:
                    details: dict[str, object] = {"cause": built_at and built_at._asdict(), "raw": not _is_the_orms()}
                    self._facts[fact_key] = self._fact(row.result, how, None, details)
                return self._facts[fact_key]
        return ""

    def _next_row(self, result: Result) -> Row | None:
        result.rows = number = result.rows + 1
        if number > 1:
            self.has_a_list = True
        if number > _ROWS_OF_A_RESULT or self._followed >= _ROWS_OF_A_REQUEST:
            return None
        self._followed += 1
        return tuple.__new__(Row, (result, number))  # `Row(…)` is a call in Python

    def _held(self, stack: list[FrameType], parameters: Any) -> dict[tuple[int, str], Row]:
        """The rows in the variables of these frames. A bare value counts only if the query is given it."""
        held = {}
        given = _keys_in(parameters) if self._values else ()
        for frame in stack:
            for name, value in variables_in(frame).items():
                row = self.find(value) if id(value) in self._objects else None
                if row is None and given and _is_a_key(value) and _plain(value) in given:
                    row = self._values.get(value)
                if row:
                    held[id(frame.f_code), name] = row
        return held

    def _fact(self, result: Result, how: str, step: Step | None, details: dict[str, object]) -> str:
        fact = {
            "orm": result.orm,
            "result": result.top().number,
            "how": how,
            "step": step and step._asdict(),
            **details,
        }
        return json.dumps({**fact, "places": result.places(step)[:_PLACES]}, separators=(",", ":"))


def _is_the_orms() -> bool:
    """Whether the ORM wrote the query that is running, and not the app or a library such as a cache."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(module.startswith(("django.db.models.sql.", "sqlalchemy.orm.")) for module in modules)


def _is_a_key(value: object) -> bool:
    # By its type, since `isinstance` would wake a lazy object, such as Django's `request.user`.
    return type(value).__name__ in ("int", "str", "UUID")


def _plain(key: object) -> str:
    """A driver may be given a UUID as its digits."""
    return str(key).replace("-", "")


def _keys_in(parameters: Any) -> set[str]:
    values = parameters.values() if isinstance(parameters, dict) else parameters
    return (
        {_plain(value) for value in values if _is_a_key(value)}
        if isinstance(parameters, dict | list | tuple)
        else set()
    )
