"""Loops of calls: serial or concurrent, nested or taking turns, under one parent or many."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import attrgetter

from tabmate.analysis.activity.calls import Call, Handler
from tabmate.analysis.activity.libraries import library_of
from tabmate.analysis.activity.roles import Role
from tabmate.analysis.activity.waiting import has_long_pauses, is_polling, stays_open
from tabmate.analysis.detectors.evidence import (
    Case,
    Evidence,
    about_calls,
    ancestors,
    grouped,
    in_template,
    rows_of,
    subject_of,
    total,
)
from tabmate.analysis.detectors.network import is_asset
from tabmate.analysis.detectors.retries import is_failed_try
from tabmate.analysis.remedies.loops import diagnose
from tabmate.analysis.report import Loop
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.stretches import Stretch, length, union
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.wording import counted, duration_ns, query

# How much of the time between two calls is put down to the loop: an ORM builds a query and an object in each round.
# A few calls, or calls far apart, are another matter, and what happens between them is left to be found.
_PAUSE_IN_A_SHORT_LOOP = 10 * MILLISECOND
_PAUSE_IN_A_LONG_LOOP = 50 * MILLISECOND
_CALLS_LOOKED_BACK = 20
_shape_and_place = attrgetter("action.shape", "span.code")
_HOUSEKEEPING = Role.HOUSEKEEPING
_RANK = {role: rank for rank, role in enumerate(Role)}
_ADVICE = {
    Role.CACHE: "Use one command for all the keys, such as MGET or MSET, or a pipeline.",
    Role.HTTP: "Ask for all the items in one request. Failing that, send a few requests at a time.",
    Role.PUBLISH: "Publish the messages as one batch, or send one message that names all the items.",
    Role.MODEL: "Put all the items into one prompt or one batch, or make the calls at the same time.",
}


@dataclass(eq=False)
class _Series:
    """Calls of one shape from one place, by start."""

    calls: list[Call]

    @cached_property
    def busy(self) -> list[Stretch]:
        return union([(call.start, call.end) for call in self.calls])

    @cached_property
    def extent(self) -> Stretch:
        """Without the first and last few, in case the same statement also ran long before or after the loop."""
        trim = len(self.calls) // 10
        return self.calls[trim].start, self.calls[-1 - trim].end

    @cached_property
    def is_concurrent(self) -> bool:
        # Starts rounded to the millisecond make short calls overlap, but then they still fit into their extent.
        extent = self.busy[-1][1] - self.busy[0][0] if self.busy else 0
        return total(self.calls) > extent * 1.25 + MILLISECOND

    @cached_property
    def results(self) -> set[int]:
        """Those for whose rows the probe saw these calls made."""
        return {call.span.row_loop.result for call in self.calls if call.span.row_loop}

    @cached_property
    def parents(self) -> set[Node | None]:
        return {call.node.parent for call in self.calls}


def n_plus_one(case: Case) -> Iterator[Evidence]:
    """Like calls from one place, one for each row.

    SELECT books    ███
    SELECT author      █  █  █  █  █
    SELECT reviews      █  █  █  █  █
    """
    # A service that is called several times has the same loop in each of its requests.
    loops: dict[tuple[str, object], list[tuple[Handler, list[_Series]]]] = {}
    for handler in case.trace.handlers:
        if len(handler.calls) >= min(case.limits.n_plus_one_count, case.limits.n_plus_one_rows):
            for loop in _loops(_series(case, handler)):
                if _is_a_finding(case, loop):
                    loop.sort(key=_naming_order)
                    first = loop[0].calls[0]
                    loops.setdefault((first.span.service, _shape_and_place(first)), []).append((handler, loop))
    for runs in loops.values():
        yield _evidence(case, runs)


def _series(case: Case, handler: Handler) -> list[_Series]:
    least = case.limits.n_plus_one_count
    candidates = [call for call in handler.calls if call.node not in case.explained and _could_be_batched(call)]
    found = []
    for calls in grouped(candidates, _shape_and_place).values():
        if len(calls) >= case.limits.n_plus_one_rows and any(call.span.row_loop for call in calls):
            found.append(_Series(calls))
        elif len(calls) >= least:
            series = _Series(_without_strays(calls, least))
            is_waiting = _is_polling(case, handler, series) or _awaits_a_task(case, handler, series)
            if not is_waiting and not _is_retrying(series) and not _is_one_batch(series):
                found.append(series)
    return found


def _could_be_batched(call: Call) -> bool:
    if call.action.role is _HOUSEKEEPING or call.action.batch:
        return False
    return call.span.transfer is None or not is_asset(call.span.transfer)


def _without_strays(calls: list[Call], least: float) -> list[Call]:
    """Without the few runs of the same statement that lie under another parent, elsewhere in the request."""
    if len({call.node.parent for call in calls}) == 1:
        return calls
    places = grouped(calls, lambda call: call.node.parent.action.shape if call.node.parent else "")
    if len(places) == 1:
        return calls
    kept = [call for place in places.values() if len(place) >= least for call in place]
    return sorted(kept, key=attrgetter("start")) if len(kept) * 2 > len(calls) else calls


def _is_polling(case: Case, handler: Handler, series: _Series) -> bool:
    calls = series.calls
    if not has_long_pauses(calls):
        return False
    if (handler.node and stays_open(handler.node)) or not _is_counted(case, series):
        return True
    lists = _rows_before(handler, calls[0])
    has_enough_rows = any(rows and rows >= len(calls) for rows in lists)
    # However slow the work on each row is, a list before it shows that it is a loop.
    if calls[0].span.exact:
        may_have_rows = has_enough_rows or (None in lists and _role(series) is Role.QUERY)
        is_over_rows = may_have_rows and len({call.span.exact for call in calls}) * 2 > len(calls)
        return not is_over_rows and is_polling(calls, is_long=True)
    # A job that was started or looked up leaves no list to go over.
    is_after_one_thing = bool(lists) and set(lists) <= {0, 1} and not calls[0].action.writes
    return is_after_one_thing or (not has_enough_rows and is_polling(calls, is_long=True))


def _rows_before(handler: Handler, first: Call) -> list[int | None]:
    """How many rows each of the request's earlier calls read, or None where the trace does not say."""
    earlier = handler.calls[: bisect_left(handler.calls, first.start, key=attrgetter("start"))][-_CALLS_LOOKED_BACK:]
    earlier = [call for call in earlier if call.action.role is not Role.HOUSEKEEPING]
    facts = handler.node.span.facts if handler.node else None
    listed = dict(facts.rows) if facts else {}
    return [0 if call.action.writes else rows_of([call], listed) for call in earlier]


def _awaits_a_task(case: Case, handler: Handler, series: _Series) -> bool:
    """Whether the calls ask for a task's result until it is there."""
    first, last = series.calls[0], series.calls[-1]
    tasks = (task for task in case.trace.awaited_tasks[:10] if task.parent and task.parent.entry is handler.node)
    return not first.action.writes and any(first.start < task.end and last.end > task.start for task in tasks)


def _is_one_batch(series: _Series) -> bool:
    """Whether they are a pipeline or a batch of messages: one span for each item, all under way together."""
    if _role(series) not in (Role.CACHE, Role.PUBLISH) or not series.is_concurrent:
        return False
    return series.calls[-1].start < min(call.end for call in series.calls) + MILLISECOND


def _is_retrying(series: _Series) -> bool:
    calls = series.calls
    return all(map(is_failed_try, calls[:-1])) and len({call.span.address for call in calls}) == 1


def _loops(series: list[_Series]) -> list[list[_Series]]:
    """Groups the series that take turns, lie one within the other, or serve the rows of one result, into loops."""
    loops: list[list[_Series]] = []
    of_result: dict[int, list[_Series]] = {}
    for one in sorted(series, key=attrgetter("extent")):
        loop = next((of_result[result] for result in one.results if result in of_result), None)
        if not loop and loops and any(_take_turns(one, other) or _is_nested(one, other) for other in loops[-1][-10:]):
            loop = loops[-1]
        if not loop:
            loops.append(loop := [])
        loop.append(one)
        of_result |= dict.fromkeys(one.results, loop)
    return loops


def _take_turns(first: _Series, second: _Series) -> bool:
    overlap = min(first.extent[1], second.extent[1]) - max(first.extent[0], second.extent[0])
    return overlap * 2 > min(first.extent[1] - first.extent[0], second.extent[1] - second.extent[0])


def _is_nested(inner: _Series, outer: _Series) -> bool:
    """Whether `inner` runs beneath the parents of `outer`, as GraphQL's resolvers do, level by level."""
    return len(outer.parents) > 1 and any(node in outer.parents for node in ancestors(inner.calls[0].node))


def _is_a_finding(case: Case, loop: list[_Series]) -> bool:
    if loop[0].is_concurrent and case.trace.is_background(loop[0].calls[0].node):
        return False
    if any(_is_counted(case, series) for series in loop):
        return True
    # A few requests at once are a fan-out, and the right way to make them. Queries at once still load one database.
    times = [
        length(series.busy) if series.is_concurrent else total(series.calls)
        for series in loop
        if not series.calls[0].action.vague and (not series.is_concurrent or _role(series) is Role.QUERY)
    ]
    return bool(times) and sum(times) >= case.limits.n_plus_one_ms * MILLISECOND


def _is_counted(case: Case, series: _Series) -> bool:
    """Whether it is an N+1 by its rows or by its count, however fast each call is on this machine."""
    if series.results:
        return True
    limits = case.limits
    # Cache calls are cheap, and calls whose text was not recorded may all be different.
    needs_more = _role(series) is Role.CACHE or series.calls[0].action.vague
    least = limits.long_loop_count * (2 if needs_more else 1)
    return len(series.calls) >= least


def _role(series: _Series) -> Role:
    return series.calls[0].action.role


def _naming_order(series: _Series) -> tuple[bool, int, int]:
    """Sorts first the series that names the loop: by role, then by start. Times play no part, so the id is stable."""
    first = series.calls[0]
    is_a_ping = first.action.shape.upper() == "SELECT ?"
    return is_a_ping, _RANK[first.action.role], first.start


def _evidence(case: Case, runs: list[tuple[Handler, list[_Series]]]) -> Evidence:
    handler, loop = runs[0]
    calls = [call for _, run in runs for series in run for call in series.calls]
    awaited = [run for _, run in runs if any(call.on_path for series in run for call in series.calls)]
    stretches = case.unexplained(union([stretch for run in awaited for stretch in _stretches(case, run)]))
    cost = length(stretches)
    rounds = sum(len(run[0].calls) for _, run in runs)

    detail = f"Ran {rounds:,} times, {'at once' if loop[0].is_concurrent else 'one after another'}"
    if len(loop) > 1:
        detail += f", in a loop with {counted(len(loop) - 1, 'other call')}, making {len(calls):,} calls"
    time = length(union([stretch for _, run in runs for series in run for stretch in series.busy]))
    if cost > time * 1.1:
        detail += (
            f": {duration_ns(time)} in all, and {duration_ns(cost)} with the time between them{case.of_request(cost)}."
        )
        detail += " A fix may save less, since the work on each row stays."
    else:
        detail += f": {duration_ns(time)} in all{case.of_request(cost)}."
    is_the_same = bool(calls[0].span.exact) and all(call.span.exact == calls[0].span.exact for call in loop[0].calls)
    diagnosis = diagnose(calls)
    if diagnosis:
        detail += f" {diagnosis.fact}"
    elif is_the_same:
        detail += " The values were the same each time."
    elif not calls[0].span.exact and has_long_pauses(loop[0].calls):
        detail += " Its values were not recorded, so this is a guess: if they never change, it is polling."
    detail += in_template(calls[0].node) + ("" if diagnosis else _query_before(handler, loop))

    advice = diagnosis.advice if diagnosis else _advice(case, calls[0], is_the_same)
    evidence = about_calls("n_plus_one", calls, cost - cost // rounds, detail, advice, stretches)
    evidence.remedy = diagnosis.remedy if diagnosis else None
    places = {(series.calls[0].action.shape, series.calls[0].span.code) for _, run in runs for series in run}
    statements = sorted(shape for shape, _ in places)
    evidence.loop = Loop(rows=rounds, calls_per_row=round(len(calls) / rounds, 2), statements=statements)
    if not any(_is_counted(case, series) for _, run in runs for series in run):
        evidence.gate = "timed"
    return evidence


def _stretches(case: Case, loop: list[_Series]) -> list[Stretch]:
    """The calls, and the time between them."""
    busy = loop[0].busy if len(loop) == 1 else union([stretch for series in loop for stretch in series.busy])
    is_long = any(len(series.calls) >= case.limits.long_loop_count for series in loop)
    pauses = [following - end for (_, end), (following, _) in pairwise(busy)]
    is_mostly_row_work = sum(pauses) > _PAUSE_IN_A_LONG_LOOP * max(len(series.calls) for series in loop)
    pause = _PAUSE_IN_A_LONG_LOOP if is_long and not is_mostly_row_work else _PAUSE_IN_A_SHORT_LOOP
    return [
        (start, following if following - end < pause else end + pause)
        for (start, end), (following, _) in pairwise(busy)
    ] + busy[-1:]


def _query_before(handler: Handler, loop: list[_Series]) -> str:
    """A sentence that names the last read before the loop, which probably fetched its rows."""
    start = min(series.calls[0].start for series in loop)
    position = bisect_left(handler.calls, start, key=attrgetter("start"))
    for call in reversed(handler.calls[max(position - _CALLS_LOOKED_BACK, 0) : position]):
        if call.action.role is Role.QUERY and not call.action.writes:
            return f" The query before the loop: {query(subject_of(call), 120)}"
    return ""


def _advice(case: Case, call: Call, is_the_same: bool) -> str:
    role, writes = call.action.role, call.action.writes
    if is_the_same and not writes:
        return "Make the call once, before the loop, and reuse its result."
    if not writes and any("graphql_field" in node.span.attributes for node in ancestors(call.node)):
        return "Batch the resolver's look-ups with a DataLoader, so that one call serves all the items."
    if role is Role.QUERY:
        scopes = case.trace.scopes[call.span.service]
        library = library_of(call.span.statement, frozenset(scopes))
        return library.for_writes if writes else library.for_reads
    return _ADVICE.get(role, "")
