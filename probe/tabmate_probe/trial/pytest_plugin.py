"""What `selection` does, as pytest's hooks."""

from typing import Any

from tabmate_probe.trial.records import record
from tabmate_probe.trial.selection import is_selected


def pytest_collection_modifyitems(items: list[Any]) -> None:
    record("runner")
    items[:] = [item for item in items if is_selected(item.nodeid)]


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        record("failed", report.nodeid)
