"""From spans to problems, and which of them fail the check."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

from tabmate.analysis.examining import by_trace, examine
from tabmate.analysis.fingerprint import place_id
from tabmate.analysis.report import Finding
from tabmate.analysis.reporting import outline
from tabmate.analysis.runs import Run
from tabmate.analysis.spans import Span
from tabmate.analysis.thresholds import Thresholds


@dataclass(frozen=True)
class Verdict:
    """What the check says of one problem."""

    id: str
    occurrences: list[tuple[Finding, Run]]
    new: bool  # it fails the check
    timed: bool  # a faster machine might not show it

    @property
    def worst(self) -> Finding:
        return max((finding for finding, _ in self.occurrences), key=lambda one: (one.count, one.saving_ms))

    @property
    def route(self) -> str:
        """The first by name, since the pages of a catch-all route share a problem and may run in any order."""
        return min(run.route for _, run in self.occurrences)

    @property
    def lost_ms(self) -> float:
        return round(sum(finding.saving_ms for finding, _ in self.occurrences), 3)


def judge(
    spans: Iterable[Span], thresholds: Thresholds, accepted: Container[str], *, fail_on_timed: bool
) -> list[Verdict]:
    """A verdict on each problem. Those that fail come first, then failures, and then by the time at stake."""
    occurrences: dict[str, list[tuple[Finding, Run]]] = defaultdict(list)
    for trace_spans in by_trace(spans).values():
        [examined] = examine(trace_spans, thresholds)
        if examined.found:
            run = Run.of(outline(examined.trace, examined.found), "", examined.trace.first.span.status)
            for finding in {one.problem: one for one in reversed(run.findings)}.values():
                occurrences[finding.problem].append((finding, run))

    verdicts = []
    for id, seen in occurrences.items():
        timed = not any(finding.gate == "always" for finding, _ in seen)
        is_accepted = id in accepted or any(_place_id(*one) in accepted for one in seen)
        verdicts.append(Verdict(id, seen, new=not is_accepted and (fail_on_timed or not timed), timed=timed))
    return sorted(verdicts, key=lambda one: (not one.new, one.worst.rank, -one.lost_ms, one.id))


def _place_id(finding: Finding, run: Run) -> str:
    function = (finding.code and finding.code.function) or ""
    return place_id(finding.kind, finding.service, run.route, finding.subject, function)
