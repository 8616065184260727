"""The results that a request has read, as a tree: a query at each root, and a relation on each branch.

    Book.objects.all()        Result(Book), 3 rows
      book.author               Result(Author), the rows of all three loads
        author.awards.all()       Result(Award)

A relation that is loaded for two rows of one result is an N+1. It is mended where the top of its branch was built.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

_numbers = itertools.count(1)


class Origin(NamedTuple):
    """A place in the app's source at which a query can be told what to load."""

    form: str  # "query", "caller", "only", "defer", "prefetch_call", "class" or "generic"
    file: str
    line: int
    function: str
    end: tuple[int, int] | None = None  # the line and the byte at which the expression ends, from Python 3.11
    method: str = ""  # that a class would have to override, or the manager that a shortcut used
    parameters: tuple[str, ...] = ()  # of that method


class Step(NamedTuple):
    """A relation or a field of a model."""

    model: str
    module: str
    name: str
    many: bool = False

    @classmethod
    @lru_cache(maxsize=4096)
    def of(cls, model: type, name: str, *, many: bool = False) -> Step:
        # `runpy` calls a script "<run_path>", which is no module's name.
        return cls(model.__name__, "__main__" if model.__module__.startswith("<") else model.__module__, name, many)


origin_watchers: list[Callable[[tuple[Origin, ...]], None]] = []
"""Told of the origins of each query that a request runs."""


class Result:
    def __init__(
        self, orm: str, origins: tuple[Origin, ...] = (), parent: Result | None = None, step: Step | None = None
    ) -> None:
        self.orm = orm
        self.number = next(_numbers)
        self.origins: tuple[Origin, ...] = ()  # the best first
        self.prefer(origins)
        self.parent, self.step = parent, step
        self.rows = 0
        # If a count can be annotated without changing the rows: the order that the query must then state.
        self.order_if_grouped: list[str] | None = None
        self.is_for_many = False  # it was loaded for several of its parent's rows
        self._branches: dict[str, Result] = {}
        self._first_loads: dict[tuple[str, str], int] = {}

    def prefer(self, origins: tuple[Origin, ...]) -> None:
        self.origins = (*origins, *(origin for origin in self.origins if origin not in origins))
        for watch in origin_watchers:
            watch(origins)

    def branch(self, step: Step, origins: tuple[Origin, ...] = ()) -> Result:
        branch = self._branches.get(step.name)
        if branch is None:
            branch = self._branches[step.name] = Result(self.orm, origins, self, step)
        return branch

    def eager_branch(self, step: Step) -> Result:
        branch = self.branch(step)
        branch.is_for_many |= self.rows > 1
        return branch

    def is_repeated_load(self, row: int, how: str, name: str) -> bool:
        """Note a load for one row, and say whether another row has had the same."""
        return self._first_loads.setdefault((how, name), row) != row

    def top(self) -> Result:
        """The result that the outermost loop goes over."""
        result = self
        while result.parent is not None and result.is_for_many:
            result = result.parent
        return result

    def places(self, last: Step | None) -> list[dict[str, Any]]:
        """Each origin from the top upwards, with the relations that lead from its rows to `last`."""
        top, above_top = self.top(), False
        path = [last] if last else []
        places = []
        result: Result | None = self
        while result is not None:
            above_top |= result is top
            if above_top:
                steps = [step._asdict() for step in path]
                places += [{**origin._asdict(), "path": steps} for origin in result.origins]
            if result.step:
                path = [result.step, *path]
            result = result.parent
        return places
