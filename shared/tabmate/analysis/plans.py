"""A query's plan, as the probe records it, with what it read of the query's tables."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tabmate.analysis.wording import counted
from tabmate_probe.masking.statements import mask_statement
from tabmate_probe.masking.text import plain

_LONGEST, _LONGEST_STEP, _MOST_STEPS, _DEEPEST = 60_000, 300, 60, 12


class PlanStep(Struct, frozen=True, omit_defaults=True):
    text: str
    depth: int = 0
    rows: int | None = None  # that the planner expects of it
    scans: str = ""  # the table or alias of which it reads every row
    kept: int | None = None  # of those rows, about how many the query goes on with


class Table(Struct, frozen=True, omit_defaults=True):
    name: str
    schema: str = ""  # empty if its bare name finds it
    rows: int | None = None
    columns: dict[str, str] = {}  # with their types, and only those that the statement names
    indexes: tuple[tuple[str, ...], ...] = ()  # the columns of each


class QueryPlan(Struct, frozen=True):
    steps: tuple[PlanStep, ...]
    tables: tuple[Table, ...] = ()

    def __str__(self) -> str:
        return "\n".join(map(_line, self.steps))


def read_plan(text: str) -> QueryPlan | None:
    """Masked again, since anyone can send a span."""
    try:
        plan = msgspec.json.decode(text[:_LONGEST], type=QueryPlan)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    steps = (replace(step, text=plain(mask_statement(step.text), _LONGEST_STEP)) for step in plan.steps[:_MOST_STEPS])
    return replace(plan, steps=tuple(steps))


def _line(step: PlanStep) -> str:
    rows = "" if step.rows is None else f"  (about {counted(step.rows, 'row')})"
    return "  " * max(0, min(step.depth, _DEEPEST)) + step.text + rows
