"""From spans to problems, and which of them fail the check."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tabmate.analysis.examining import by_trace, examine
from tabmate.analysis.formats.page_report import PageReport
from tabmate.analysis.page.reporting import report_action
from tabmate.analysis.report import Finding
from tabmate.analysis.reporting import findings, outline
from tabmate.analysis.runs import Run
from tabmate.analysis.spans import Span
from tabmate.analysis.thresholds import Thresholds
from tabmate.analysis.work import signature_of, tables_in


@dataclass(frozen=True)
class Verdict:
    """What the check says of one problem."""

    id: str
    occurrences: list[tuple[Finding, Run]]
    tests: list[str]  # whose requests showed it
    new: bool  # it fails the check
    timed: bool  # a faster machine might not show it
    on_purpose: bool  # the app means to do it, so it never fails the check
    growth: str = ""  # a sentence on what its loop does that a baseline does not accept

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

    @property
    def calls_in_loop(self) -> int:
        """How many different calls its loop makes. Unlike their count, this does not depend on a test's data."""
        calls: Counter[str] = Counter()
        for _, run in self.occurrences:
            calls |= Counter(map(signature_of, self._statements(run)))
        return calls.total()

    @property
    def tables_in_loop(self) -> list[str]:
        statements = {statement for _, run in self.occurrences for statement in self._statements(run)}
        return sorted({table for statement in statements for table in tables_in(statement)[:1]})

    @property
    def repeats_per_row(self) -> float:
        """How often each call of its loop runs for a row, on average. More than once shows a loop within it."""
        loops = (finding.loop for finding, _ in self.occurrences if finding.loop)
        return max((loop.calls_per_row / len(loop.statements) for loop in loops), default=0)

    def _statements(self, run: Run) -> list[str]:
        """Two like loops in one function have one id."""
        loops = (one.loop for one in run.findings if one.loop and one.problem == self.id)
        return [statement for loop in loops for statement in loop.statements]


def judge(
    spans: Iterable[Span], thresholds: Thresholds, *, fail_on_timed: bool, pages: Iterable[tuple[PageReport, str]] = ()
) -> list[Verdict]:
    """A verdict on each problem, as if none were accepted. Each page's report comes with its test's name, or none."""
    occurrences: dict[str, list[tuple[Finding, Run]]] = defaultdict(list)
    tests: dict[str, set[str]] = defaultdict(set)
    for run, its_tests in (*_faulty_requests(spans, thresholds), *_actions(pages, thresholds)):
        for finding in {one.problem: one for one in reversed(run.findings)}.values():
            occurrences[finding.problem].append((finding, run))
            tests[finding.problem].update(filter(None, its_tests))

    verdicts = []
    for id, seen in occurrences.items():
        gates = {finding.gate for finding, _ in seen}
        timed = "timed" in gates and "always" not in gates
        new = "always" in gates or (timed and fail_on_timed)
        verdicts.append(Verdict(id, seen, sorted(tests[id]), new=new, timed=timed, on_purpose=gates == {"never"}))
    return sorted(verdicts, key=worst_first)


def _faulty_requests(spans: Iterable[Span], thresholds: Thresholds) -> Iterator[tuple[Run, set[str]]]:
    for trace_spans in by_trace(spans).values():
        [examined] = examine(trace_spans, thresholds)
        if examined.found:
            trace = examined.trace
            # A report keeps only its first findings, and the next might be the new one.
            run = replace(
                Run.of(outline(trace, []), "", trace.first.span.status), findings=findings(trace, examined.found)
            )
            yield run, {span.test for span in trace_spans}


def _actions(pages: Iterable[tuple[PageReport, str]], thresholds: Thresholds) -> Iterator[tuple[Run, set[str]]]:
    actions = {page.action.id: (page.service, page.action, test) for page, test in pages if page.action}
    for service, action, test in actions.values():
        yield Run.of(report_action(service, action, thresholds), "", 0), {test}


def worst_first(verdict: Verdict) -> tuple[object, ...]:
    """Those that fail the check, then failures, and then by the time at stake."""
    return not verdict.new, verdict.worst.rank, -verdict.lost_ms, verdict.id
