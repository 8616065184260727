"""The table of targets that `make bench` ends with, and the checkouts that it compares.

Each benchmark runs in a process of its own, so its options arrive in the environment, and its rows leave in a file.
"""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

ROWS_VARIABLE, BESIDE_VARIABLE, SUITE_VARIABLE = "BENCH_ROWS", "BENCH_BESIDE", "BENCH_SUITE"
TESTS_VARIABLE = "BENCH_TESTS"


@dataclass(frozen=True)
class Row:
    measure: str
    today: float
    beside: float | None = None
    """The figure of the checkout that `--beside` names."""
    at_most: float | None = None
    at_least: float | None = None
    """The target is one of these two. A row with neither is there to compare with."""
    set_against: float | None = None
    """For a figure that depends on the machine: what release 0.2.0 measured where the target was set.

    With a figure `beside`, the target becomes the same gain over that.
    """
    form: str = "{:.2f}"

    @property
    def target(self) -> float | None:
        target = self.at_least if self.at_most is None else self.at_most
        if target and self.beside and self.set_against:
            return target * self.beside / self.set_against
        return target

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        is_met = self.today >= self.target if self.at_most is None else self.today <= self.target
        return "met" if is_met else "MISSED"


def pythons() -> dict[str, str]:
    """The interpreter of each checkout to measure, by the name of its field in a `Row`."""
    beside = os.environ.get(BESIDE_VARIABLE)
    return {"today": sys.executable} | ({"beside": str(python_of(Path(beside)))} if beside else {})


def python_of(checkout: Path) -> Path:
    return checkout / ".venv/bin/python"


def suite() -> Path | None:
    """The checkout of an app that `--suite` names."""
    return Path(path) if (path := os.environ.get(SUITE_VARIABLE)) else None


def suite_arguments() -> str:
    """What its Python is given to run its tests."""
    return os.environ.get(TESTS_VARIABLE) or "-m pytest -q"


def record(*rows: Row) -> None:
    """Adds rows to the table. A benchmark that is run alone prints them."""
    if path := os.environ.get(ROWS_VARIABLE):
        with Path(path).open("a") as file:
            file.writelines(json.dumps(asdict(row)) + "\n" for row in rows)
    else:
        print(f"\n{render(rows)}", flush=True)


def read(path: Path) -> list[Row]:
    return [Row(**json.loads(line)) for line in path.read_text().splitlines()]


def render(rows: Sequence[Row]) -> str:
    """As a Markdown table."""
    lines = [["Measure", "Beside", "Today", "Target", ""]]
    for row in rows:
        figures = ("" if figure is None else row.form.format(figure) for figure in (row.beside, row.today, row.target))
        lines.append([row.measure, *figures, row.verdict])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * max(width, 1) for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
