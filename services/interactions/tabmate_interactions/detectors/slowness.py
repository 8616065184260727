"""One thing that is slow: a query, a span, or the request beside its earlier runs."""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from tabmate.stores.traces.store import Run
from tabmate_interactions.detectors.calls import is_call
from tabmate_interactions.detectors.evidence import Case, Evidence, grouped, total, waited
from tabmate_interactions.spans import MILLISECOND
from tabmate_interactions.timing import covered
from tabmate_interactions.trace import Trace, label, milliseconds, shape, spell
from tabmate_interactions.tree import Node

_OPERATIONS_PER_RUN = 8


def slow_query(case: Case) -> Iterator[Evidence]:
    limits = case.limits
    slow = (
        node
        for node in case.trace.nodes
        if node.span.statement
        and not (node.parent and node.parent.span.statement == node.span.statement)
        and (
            node.duration >= limits.slow_query_ms * MILLISECOND
            or case.is_large_share(node.on_path, limits.slow_query_share)
        )
    )
    for queries in grouped(slow, lambda node: (node.span.service, shape(node.span))).values():
        runs = f" in {len(queries)} runs" if len(queries) > 1 else ""
        yield Evidence(
            "slow_query",
            queries[0].span.statement,
            queries,
            saving=waited(queries),
            detail=f"Took {spell(total(queries))}{runs}{case.of_request(waited(queries))}.",
            advice="Read its plan (EXPLAIN): look for a missing index, too many rows, or a wait for a lock.",
        )


def bottleneck(case: Case) -> Iterator[Evidence]:
    for node in case.trace.nodes:
        time = min(node.self_time, node.own_path)
        if not case.is_large_share(time, case.limits.bottleneck_share) or case.explained.get(node, 0) >= time:
            continue
        figures = f"{spell(node.self_time)}{case.of_request(time)}"
        if is_call(node) and node.span.kind != "server" and node.children:
            detail = f"{figures}, passed on the way to and from the other side."
            advice = "Look at the network, the connection pool, and any queue in front of the other service."
        elif node.children:
            detail = f"{figures}, is uninstrumented time between its child spans."
            advice = "Add spans around the code between those calls, or profile it."
        elif is_call(node) and node.span.kind != "server":
            detail = f"Waited {figures}."
            advice = "The time passed on the other side: trace that service too, or cache its answer."
        else:
            detail = f"{figures}, went to its own work."
            advice = "Profile this code, or add spans inside it to see where the time goes."
        # Mending it gains nothing while a sibling runs just as long beside it.
        siblings = node.parent.children if node.parent else case.trace.tree.tops
        alone = node.duration - covered((other for other in siblings if other is not node), node.start, node.end)
        yield Evidence("bottleneck", label(node.span), [node], min(time, alone), detail, advice, node.self_time)


def regression(case: Case) -> Iterator[Evidence]:
    trace, earlier = case.trace, case.earlier
    if len(earlier) < case.limits.regression_runs:
        return
    usual = round(median(run.request_ms for run in earlier) * MILLISECOND)
    now = trace.request.duration
    if now < usual * case.limits.regression_ratio or not case.is_large_share(now - usual, 0):
        return

    before = [{(service, name): ms for service, name, ms in run.self_ms} for run in earlier]
    growth = {
        operation: time - median(run.get(operation, 0) for run in before) * MILLISECOND
        for operation, time in _main_operations(trace)
    }
    grown = [operation for operation in growth if growth[operation] >= (now - usual) / 10]
    grown = sorted(grown, key=lambda operation: -growth[operation])[:3]
    detail = f"Took {spell(now)}, against a median of {spell(usual)} in {len(earlier)} earlier requests."
    if grown:
        listed = "; ".join(f"{name} by {spell(growth[service, name])}" for service, name in grown)
        detail += f" What grew: {listed}."
    yield Evidence(
        "regression",
        trace.name,
        [trace.first],
        now - usual,
        detail,
        "Look at what changed in the spans that grew: the code, the amount of data, or the load.",
        total=now,
    )


def run_of(trace: Trace) -> Run:
    """What later requests to this route are compared with."""
    self_ms = [(service, name, milliseconds(time)) for (service, name), time in _main_operations(trace)]
    request_ms = milliseconds(trace.request.duration)
    return Run(key=trace.key, route=trace.route, request_ms=request_ms, self_ms=self_ms, span_count=trace.records)


def _main_operations(trace: Trace) -> list[tuple[tuple[str, str], int]]:
    times: Counter[tuple[str, str]] = Counter()
    for node in trace.nodes:
        times[_operation(node)] += node.self_time
    return times.most_common(_OPERATIONS_PER_RUN)


def _operation(node: Node) -> tuple[str, str]:
    return node.span.service, (node.span.statement or node.span.name)[:80]
