"""The test that is running now, under pytest or any runner of `unittest`, such as Django's."""

from __future__ import annotations

import functools
import os
from contextlib import suppress
from typing import Any

ATTRIBUTE = "test.case.name"

_PYTEST = "PYTEST_CURRENT_TEST"
_unit_tests: list[str] = []
# A server that a fixture starts inherits the name of the first test, and goes on to serve the others.
_inherited = [os.environ.get(_PYTEST)]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited.append(os.environ.get(_PYTEST)))
    os.register_at_fork(after_in_child=lambda: _unit_tests.append(""))


def current_test() -> str:
    """As the runner would be given it, or nothing."""
    name = os.environ.get(_PYTEST, "")
    return ("" if name in _inherited else name.rpartition(" (")[0]) or "".join(_unit_tests[-1:])


def follow_unit_tests(case: Any) -> None:
    """`case` is the module `unittest.case`."""
    run = case.TestCase.run

    @functools.wraps(run)
    def run_named(test: Any, *args: Any, **kwargs: Any) -> Any:
        _unit_tests.append(_name_of(test, case))
        try:
            return run(test, *args, **kwargs)
        finally:
            _unit_tests.pop()

    case.TestCase.run = run_named


def _name_of(test: Any, case: Any) -> str:
    """A test may keep a row's id in `self.id`, or have no method of its own."""
    with suppress(Exception):
        return str(test.id())
    with suppress(Exception):
        return str(case.TestCase.id(test))
    return ""
