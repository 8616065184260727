"""Pairs what two runs spent their time on."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel

from tabmate.analysis.masking.statements import shape_of_statement


class Spent(NamedTuple):
    service: str
    name: str  # of a span, or a statement
    ms: float


class Total(BaseModel):
    count: int = 0
    ms: float = 0


class Change(BaseModel):
    """A side is None if that run did not have it."""

    service: str
    name: str
    before: Total | None
    after: Total | None

    @property
    def added_ms(self) -> float:
        return (self.after.ms if self.after else 0) - (self.before.ms if self.before else 0)


def changes(before: Iterable[Spent], after: Iterable[Spent]) -> list[Change]:
    """The largest first. Statements that differ only in the length of a list are one."""
    earlier, later = _totals(before), _totals(after)
    paired = [
        Change(service=key[0], name=key[1], before=earlier.get(key), after=later.get(key)) for key in earlier | later
    ]
    return sorted(paired, key=lambda change: -abs(change.added_ms))


def _totals(spent: Iterable[Spent]) -> dict[tuple[str, str], Total]:
    times: dict[tuple[str, str], list[float]] = {}
    for service, name, ms in spent:
        times.setdefault((service, shape_of_statement(name)), []).append(ms)
    return {key: Total(count=len(own), ms=round(sum(own), 3)) for key, own in times.items()}
