"""Which operations got slower, and which service is to blame for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log, log1p, sqrt
from statistics import fmean, median
from typing import NamedTuple

from pydantic import BaseModel, Field

from tabmate.analysis.compare.chance import HINT, LEAST_MS, Noise, joint_chance
from tabmate.analysis.compare.operations import Measured, OperationKey, RequestTime, Route, measure
from tabmate.analysis.report import Code
from tabmate.analysis.spans import Span
from tabmate.analysis.trace import Trace

_CHANGED = 0.002  # there is no suspect unless some attribution's chance is below this
_LISTED = 0.05
_SHARED_BY_CALLER = 1 / 3  # of a gap's growth, by its other peers on average


class Gap(BaseModel):
    caller: str
    callee: str


class Suspect(BaseModel):
    service: str
    operation: str
    added_ms: float = Field(description="On average, to each request that uses the operation.")
    before_ms: float
    after_ms: float
    calls_before: float = Field(description="In each such request.")
    calls_after: float
    requests: int = Field(description="That used it, in the later recording.")
    gap: Gap | None = Field(description="The time lies between a call's two spans, and inside neither service's.")
    code: Code | None


@dataclass(frozen=True)
class _Change:
    operation: OperationKey
    before: Measured
    after: Measured
    before_ms: float
    added_ms: float
    chance: float

    @property
    def added_per_call(self) -> float:
        return self.added_ms / _calls(self.after.samples)

    @cached_property
    def new_operation(self) -> tuple[OperationKey, list[RequestTime]] | None:
        """The costliest new operation beneath this one, if the new ones make up most of the growth."""
        came = sum(map(_total, self.after.unmatched.values())) / len(self.after.samples)
        went = sum(map(_total, self.before.unmatched.values())) / len(self.before.samples)
        if came - went < self.added_ms / 2:
            return None
        return max(self.after.unmatched.items(), key=lambda one: _total(one[1]))

    @property
    def weight(self) -> float:
        """Time counts for more the less there was of it before, and a little more for each request that shows it."""
        growth = log(1 + self.added_ms / (self.before_ms + 1))
        return self.added_ms * growth * log1p(len(self.after.samples))


class _Attribution(NamedTuple):
    service: str
    change: _Change
    chance: float  # that any operation would look so slow, if nothing had changed


def find_suspects(before: Sequence[Trace], after: Sequence[Trace]) -> list[Suspect]:
    """The likeliest service first, and within a service the likeliest operation."""
    return [
        _suspect(attribution.service, attribution.change) for attribution in _rank(_changes(measure(before, after)))
    ]


def _rank(changes: list[_Change]) -> list[_Attribution]:
    """By service, the likeliest first. Empty unless one change is nearly certain; then weaker ones are listed too."""
    attributions = list(_attributions(changes))
    if not any(attribution.chance < _CHANGED for attribution in attributions):
        return []
    scores: dict[str, float] = defaultdict(float)
    for service, change, chance in attributions:
        certainty = sqrt(_CHANGED / max(_CHANGED, chance))
        scores[service] += change.weight * certainty
    listed = [attribution for attribution in attributions if attribution.chance < _LISTED]
    return sorted(listed, key=lambda one: (-scores[one.service], one.service, -one.change.weight, one.change.operation))


def _attributions(changes: list[_Change]) -> Iterator[_Attribution]:
    growth, joint_chances = _growth_of_gaps(changes), _chances_of_gaps(changes)
    for change in changes:
        if change.added_ms >= LEAST_MS and change.chance < HINT:
            service = _blame(change, growth)
            alone = change.chance * len(changes)
            together = joint_chances.get(service, 1) if change.operation.caller else 1
            yield _Attribution(service, change, min(alone, together))


def _chances_of_gaps(changes: list[_Change]) -> dict[str, float]:
    """For each service, that any service's gaps would together look as slow as its own, if nothing had changed."""
    chances = defaultdict(list)
    for change in changes:
        if change.operation.caller:
            chances[change.operation.caller].append(change.chance)
            chances[change.operation.service].append(change.chance)
    return {service: joint_chance(own) * len(chances) for service, own in chances.items()}


def _changes(measured: dict[OperationKey, tuple[Measured, Measured]]) -> list[_Change]:
    """How each operation's time changed. A request is set against its own route, so a new mix is no change."""
    earlier = {operation: _by_route(before) for operation, (before, _) in measured.items()}
    excesses = {operation: _excesses(by_route) for operation, by_route in earlier.items()}
    noise = Noise(excess for own in excesses.values() for excess in own)
    changes = []
    for operation, (before, after) in measured.items():
        medians = {route: median(times) for route, times in earlier[operation].items()}
        means = {route: fmean(times) for route, times in earlier[operation].items()}
        before_ms = fmean(means[sample.route] for sample in after.samples)
        added_ms = fmean(sample.ms for sample in after.samples) - before_ms
        usual_ms = fmean(medians[sample.route] for sample in after.samples)
        later = [sample.ms - medians[sample.route] for sample in after.samples]
        chance = noise.chance(excesses[operation], later, usual_ms)
        changes.append(_Change(operation, before, after, before_ms, added_ms, chance))
    return changes


def _by_route(measured: Measured) -> dict[Route, list[float]]:
    times = defaultdict(list)
    for sample in measured.samples:
        times[sample.route].append(sample.ms)
    return times


def _excesses(by_route: dict[Route, list[float]]) -> list[float]:
    """Each request's time above its route's median. A route that ran once is left out."""
    excesses = []
    for times in by_route.values():
        if len(times) > 1:
            usual = median(times)
            excesses += [ms - usual for ms in times]
    return excesses


def _growth_of_gaps(changes: list[_Change]) -> dict[str, dict[str, float]]:
    """For each service and each that it talks to, the most that a call between them has gained."""
    gaps: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for change in changes:
        callee, _, caller = change.operation
        if caller:
            added = change.added_per_call if change.chance < HINT else 0
            gaps[caller][callee] = gaps[callee][caller] = max(gaps[caller][callee], added)
    return gaps


def _blame(change: _Change, gaps: dict[str, dict[str, float]]) -> str:
    """A gap is the callee's network or its queue, unless the caller is late with its other peers too.

    A service that is short of CPU is slow to send each call and to read each reply, whoever is at the other end.
    """
    if change.new_operation:
        return change.new_operation[0].service
    callee, _, caller = change.operation
    if not caller:
        return callee

    def shared_by(service: str, other_end: str) -> float:
        others = [min(1, added / change.added_per_call) for peer, added in gaps[service].items() if peer != other_end]
        return fmean(others) if others else 0

    return caller if shared_by(caller, callee) > max(_SHARED_BY_CALLER, shared_by(callee, caller)) else callee


def _suspect(service: str, change: _Change) -> Suspect:
    operation, samples = change.new_operation or (change.operation, change.after.samples)
    after_ms = (
        _total(samples) / len(change.after.samples) if change.new_operation else change.before_ms + change.added_ms
    )
    return Suspect(
        service=service,
        operation=operation.name,
        added_ms=round(change.added_ms, 3),
        before_ms=round(max(0, after_ms - change.added_ms), 3),
        after_ms=round(after_ms, 3),
        calls_before=0 if change.new_operation else round(_calls(change.before.samples), 1),
        calls_after=round(_calls(samples), 1),
        requests=len(change.after.samples),
        gap=Gap(caller=operation.caller, callee=operation.service) if operation.caller else None,
        code=_code(max(samples, key=lambda sample: sample.ms).longest),
    )


def _code(span: Span) -> Code | None:
    """The function in which the probe found most of the span's own time, or else the line that made the call."""
    site = max(span.own_time, key=lambda function: function.ms).code if span.own_time else span.code
    return Code.model_validate(site, from_attributes=True) if site else None


def _calls(samples: list[RequestTime]) -> float:
    return fmean(sample.calls for sample in samples)


def _total(samples: list[RequestTime]) -> float:
    return sum(sample.ms for sample in samples)
