"""A batch of traces counted into one scope's problems and routes: read, changed in memory, and written back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from redis.asyncio.client import Pipeline

from tabmate.analysis.report import Finding, Timing
from tabmate.recorder import lifecycle
from tabmate.stores.counted import CountedTraces
from tabmate.stores.problems import Example, Problem, ProblemStore
from tabmate.stores.problems.store import PROBLEMS_PER_SCOPE
from tabmate.stores.routes import ROUTES_PER_SCOPE, TIMINGS_KEPT, RouteFigures, RouteStore
from tabmate.stores.scopes import SCOPE_SECONDS
from tabmate.stores.traces.entries import AnalysedTrace, ListedTrace
from tabmate.stores.traces.store import Hold


class Tally:
    def __init__(self, scope: str, problems: ProblemStore, routes: RouteStore, counted: CountedTraces) -> None:
        self.scope = scope
        self.problems: dict[str, Problem] = {}
        self.new_traces: list[str] = []
        self.fixed: list[Problem] = []
        self.reopened: set[str] = set()
        self._problem_store, self._route_store, self._counted_store = problems, routes, counted
        self._counted: set[tuple[str, str]] = set()
        self._newly_counted: list[tuple[str, str]] = []
        self._uncounted: list[tuple[str, str]] = []
        self._changed: set[str] = set()
        self._examples_before: dict[str, list[Example]] = {}
        self._on_route: dict[str, list[Problem]] = defaultdict(list)
        self._evicted: dict[str, Problem | None] = {}
        self._figures: dict[str, RouteFigures] = {}
        self._timings: dict[str, Sequence[Timing]] = {}
        self._route_keys: set[str] = set()
        self._routes_changed: set[str] = set()
        self._surplus_routes: list[str] = []

    async def load(self, traces: Sequence[AnalysedTrace], earlier: Iterable[ListedTrace]) -> None:
        """`earlier` are the stored analyses of the same traces."""
        entries = [trace.entry for trace in traces]
        found = [(entry.id, id) for entry in (*entries, *(one.entry for one in earlier)) for id in entry.problems]
        self._route_keys = {entry.route_key for entry in entries}
        self._counted = await self._counted_store.among(self.scope, [*((entry.id, "") for entry in entries), *found])
        self._figures, self._timings, self._surplus_routes = await self._route_store.load(self.scope, self._route_keys)

        found_ids = {id for _, id in found}
        unfixed = await self._problem_store.unfixed_on(self.scope, self._route_keys)
        self.problems = await self._problem_store.load(self.scope, found_ids | unfixed)
        for problem in self.problems.values():
            self._examples_before[problem.id] = problem.examples
            self._on_route[problem.route_key].append(problem)

        surplus = await self._problem_store.surplus(self.scope, len(found_ids - self.problems.keys()))
        expired = unfixed - found_ids - self.problems.keys()
        evicted = [id for id in surplus if id not in found_ids]
        self._evicted = {**dict.fromkeys([*expired, *evicted]), **await self._problem_store.load(self.scope, evicted)}

    def add(self, trace: AnalysedTrace, record: str | None, session: str | None, now: datetime) -> None:
        """`record` is where the trace is stored, if it is."""
        # An old trace that is sent again may look slow beside the requests that came after it.
        is_repeat = self.has_counted(trace.entry.id, "")
        for finding in trace.summary.findings:
            if not (is_repeat and finding.kind == "regression"):
                self._add_finding(finding, trace, record, session, now)
        if not self._count_once(trace.entry.id, ""):
            return
        self.new_traces.append(trace.entry.id)
        self._add_to_route(trace)
        for problem in self._on_route[trace.entry.route_key]:
            if not problem.fix and lifecycle.is_clean_run(problem, trace):
                lifecycle.count_clean_run(problem, trace.entry, now)
                self._changed.add(problem.id)
                if problem.fix:
                    self.fixed.append(problem)

    def has_counted(self, trace_id: str, problem_id: str) -> bool:
        return (trace_id, problem_id) in self._counted

    def retract(self, trace_id: str, problem_id: str) -> None:
        """Late spans have shown that an earlier analysis of this trace was wrong."""
        problem = self.problems.get(problem_id)
        if not (problem and self.has_counted(trace_id, problem_id)):
            return
        self._counted.remove((trace_id, problem_id))
        self._uncounted.append((trace_id, problem_id))
        problem.uncount(problem.last_seen.timestamp())
        self._changed.add(problem_id)
        if not problem.count:
            self._on_route[problem.route_key].remove(problem)
            self._evicted[problem_id] = self.problems.pop(problem_id)

    def save(self, pipe: Pipeline) -> list[Hold]:
        """Returns the changes to which traces are kept as examples."""
        evicted = [problem for problem in self._evicted.values() if problem]
        routes = self._route_keys | {problem.route_key for problem in evicted}
        self._problem_store.remove(pipe, self.scope, self._evicted, routes)
        changed = [self.problems[id] for id in self._changed - self._evicted.keys()]
        changed = sorted(changed, key=lambda problem: -problem.lost_ms)[:PROBLEMS_PER_SCOPE]
        self._problem_store.save(pipe, self.scope, changed)

        figures = {route: self._figures[route] for route in list(self._routes_changed)[:ROUTES_PER_SCOPE]}
        self._route_store.save(pipe, self.scope, figures, self._timings, self._surplus_routes)
        self._counted_store.save(pipe, self.scope, self._newly_counted, self._uncounted)

        holds = [self._hold(problem, example, 0) for problem in evicted for example in problem.examples]
        for problem in changed:
            holds += [self._hold(problem, example, 0) for example in self._examples_before.get(problem.id, [])]
            holds += [self._hold(problem, example, SCOPE_SECONDS) for example in problem.examples]
        return holds

    def _add_finding(
        self, finding: Finding, trace: AnalysedTrace, record: str | None, session: str | None, now: datetime
    ) -> None:
        is_new = self._count_once(trace.entry.id, finding.problem)
        problem = self.problems.get(finding.problem)
        if not problem:
            # Even if the trace was counted before: its problem has expired or was evicted since.
            is_new = True
            problem = self.problems[finding.problem] = lifecycle.new_problem(finding, trace.entry, now)
            self._on_route[problem.route_key].append(problem)
            self._evicted.pop(problem.id, None)
        if is_new:
            if problem.fix:
                self.reopened.add(problem.id)
            lifecycle.count_occurrence(problem, finding, trace.entry, now)
        if record:
            lifecycle.add_example(problem, Example(record=record, saving_ms=finding.saving_ms))
        if session:
            lifecycle.add_session(problem, session)
        self._changed.add(problem.id)

    def _add_to_route(self, trace: AnalysedTrace) -> None:
        entry, route = trace.entry, trace.entry.route_key
        if route not in self._figures:
            self._figures[route] = RouteFigures(service=entry.service, route=entry.route)
        self._figures[route].add(entry)
        latest = [trace.timing] if trace.timing else []
        self._timings[route] = [*latest, *self._timings.get(route, ())][:TIMINGS_KEPT]
        self._routes_changed.add(route)

    def _count_once(self, trace_id: str, problem_id: str) -> bool:
        """Whether this is the first time."""
        if self.has_counted(trace_id, problem_id):
            return False
        self._counted.add((trace_id, problem_id))
        self._newly_counted.append((trace_id, problem_id))
        return True

    def _hold(self, problem: Problem, example: Example, seconds: int) -> Hold:
        return Hold(example.record, self.scope, f"problem:{problem.id}", seconds)
