"""A request that is much slower than its earlier runs."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from statistics import median

from tabmate.analysis.activity.roles import Role
from tabmate.analysis.compare.efforts import Effort, other_work, outcome_of
from tabmate.analysis.compare.pairing import Spent, changes
from tabmate.analysis.detectors.evidence import Case, Evidence
from tabmate.analysis.masking.statements import shape_of_statement
from tabmate.analysis.report import Timing
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.trace import Trace, milliseconds
from tabmate.analysis.wording import duration_ns

_OPERATIONS_PER_RUN = 8


def regression(case: Case) -> Iterator[Evidence]:
    """A request that took several times the median of the earlier ones that did the same work."""
    trace, limits = case.trace, case.limits
    now = trace.request.duration
    least_added = limits.regression_ms * MILLISECOND
    if now < least_added or all(now - round(run.request_ms * MILLISECOND) < least_added for run in case.earlier):
        return
    effort = Effort(outcome_of(trace), milliseconds(now))
    earlier = [run for run in case.earlier if not other_work(Effort(run.outcome, run.request_ms), effort)]
    if len(earlier) < limits.regression_runs:
        return
    usual = round(median(run.request_ms for run in earlier) * MILLISECOND)
    if now < usual * limits.regression_ratio or now - usual < least_added:
        return
    by_design = sum(node.own_path for node in trace.nodes if node.action.role is Role.WAIT)
    if by_design * 2 > now or trace.stream_start(trace.first) is not None:
        return

    spent = list(map(Spent._make, timing_of(trace).self_ms))
    added = defaultdict(list)
    for run in earlier:
        for change in changes(map(Spent._make, run.self_ms), spent):
            if change.after:
                added[change.service, change.name].append(change.added_ms)
    growth = {operation: median(times) * MILLISECOND for operation, times in added.items()}
    grown = [operation for operation in growth if growth[operation] >= (now - usual) / 10]
    grown = sorted(grown, key=lambda operation: -growth[operation])[:3]
    detail = f"Took {duration_ns(now)}, against a median of {duration_ns(usual)} in {len(earlier)} earlier requests."
    if grown:
        listed = "; ".join(f"{name} by {duration_ns(growth[service, name])}" for service, name in grown)
        detail += f" What grew: {listed}."
    advice = "Look at what changed in the spans that grew: the code, the amount of data, or the load."
    yield Evidence("regression", trace.name, "", [trace.first], 1, now, now - usual, detail, advice)


def timing_of(trace: Trace) -> Timing:
    """What later requests to this route are compared with."""
    return Timing(
        key=trace.key,
        route=f"{trace.first.span.service} {trace.route}",
        request_ms=milliseconds(trace.request.duration),
        self_ms=[(service, name, milliseconds(time)) for (service, name), time in _main_operations(trace)],
        span_count=trace.records,
        outcome=outcome_of(trace),
    )


def _main_operations(trace: Trace) -> list[tuple[tuple[str, str], int]]:
    times: dict[tuple[str, str], int] = defaultdict(int)
    for (service, name, statement), nodes in trace.alike.items():
        shown = trace.name if nodes[0] is trace.first and trace.is_catch_all else shape_of_statement(statement) or name
        times[service, shown[:80]] += sum([node.self_time for node in nodes])
    return sorted(times.items(), key=itemgetter(1), reverse=True)[:_OPERATIONS_PER_RUN]
