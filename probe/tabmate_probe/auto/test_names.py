"""The test that is running now, under pytest or any runner of `unittest`, such as Django's."""

from __future__ import annotations

import functools
import os
from typing import Any

_unit_tests: list[str] = []


def current_test() -> str:
    """As the runner would be given it, or nothing."""
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or "".join(_unit_tests[-1:])


def follow_unit_tests(case: Any) -> None:
    """`case` is the module `unittest.case`."""
    run = case.TestCase.run

    @functools.wraps(run)
    def run_named(test: Any, *args: Any, **kwargs: Any) -> Any:
        _unit_tests.append(test.id())
        try:
            return run(test, *args, **kwargs)
        finally:
            _unit_tests.pop()

    case.TestCase.run = run_named
