"""Running only some tests, and noting those that fail, under pytest and under any runner of `unittest`."""

from __future__ import annotations

import functools
import os
from typing import Any

from tabmate_probe.auto.imports import when_imported
from tabmate_probe.trial.records import record

_PLUGIN = "tabmate_probe.trial.pytest_plugin"

_selected: set[str] | None = None


def run_only(tests: list[str] | None) -> None:
    global _selected  # noqa: PLW0603
    _selected = None if tests is None else set(tests)
    plugins = os.environ.get("PYTEST_PLUGINS", "")
    if _PLUGIN not in plugins:
        os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, (plugins, _PLUGIN)))
    when_imported("unittest.case", _select_unit_tests)


def is_selected(test: str) -> bool:
    return _selected is None or test in _selected


def _select_unit_tests(case: Any) -> None:
    run = case.TestCase.run

    @functools.wraps(run)
    def run_selected(test: Any, result: Any = None) -> Any:
        if not hasattr(result, "failures"):  # pytest's, whose plugin does all this
            return run(test, result)
        record("runner")
        if not is_selected(test.id()):
            result.startTest(test)
            result.addSkip(test, "it does not bear on this change")
            result.stopTest(test)
            return result
        before = len(result.failures) + len(result.errors)
        try:
            return run(test, result)
        finally:
            if len(result.failures) + len(result.errors) > before:
                record("failed", test.id())

    case.TestCase.run = run_selected
