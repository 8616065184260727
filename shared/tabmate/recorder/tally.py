"""Counts a batch of traces into one scope's problems and routes, in memory. The stores load and save them."""

from collections import defaultdict
from datetime import datetime

from tabmate.analysis.kinds import KINDS
from tabmate.analysis.report import Finding
from tabmate.analysis.runs import Run
from tabmate.problems import life, proof
from tabmate.problems.problem import Example, Problem
from tabmate.stores.counted import Marks
from tabmate.stores.problems import LoadedProblems
from tabmate.stores.routes import LoadedRoutes
from tabmate.stores.traces.entries import AnalysedTrace


class Tally:
    def __init__(self, marks: Marks, routes: LoadedRoutes, problems: LoadedProblems) -> None:
        self.marks, self.routes, self.problems = marks, routes, problems
        self.new_traces: list[str] = []
        self.fixed: list[Problem] = []
        self.reopened: set[str] = set()
        self._on_route: dict[tuple[str, str], list[Problem]] = defaultdict(list)
        for problem in problems.by_id.values():
            self._on_route[problem.request_service, problem.watched_route].append(problem)

    def add(self, trace: AnalysedTrace, record: str | None, session: str | None, now: datetime) -> None:
        """`record` is where the trace is stored, if it is."""
        id, run = trace.entry.id, trace.run
        is_first_time = self.marks.add((id, ""))
        for finding in run.findings:
            # An old trace that is sent again may look slow beside the requests that came after it.
            if is_first_time or not KINDS[finding.kind].is_symptom:
                problem = self._count(finding, id, run, now)
                if record:
                    life.add_example(problem, Example(record=record, saving_ms=finding.saving_ms))
                if session:
                    life.add_session(problem, session)
        self._add_steps(trace)
        if not is_first_time:
            return
        self.new_traces.append(id)
        if not trace.summary.action:  # each of a page's requests is counted by itself
            self.routes.add(trace)
        for problem in self._on_route[run.service, run.watched_route]:
            if not problem.fix and proof.judge_run(problem, run, now):
                self.problems.changed.add(problem.id)
                if problem.fix:
                    self.fixed.append(problem)

    def retract(self, trace_id: str, problem_id: str) -> None:
        """Take back a finding that late spans have shown to be wrong."""
        problem = self.problems.by_id.get(problem_id)
        if not (problem and (trace_id, problem_id) in self.marks.present):
            return
        self.marks.remove((trace_id, problem_id))
        life.uncount(problem, problem.last_seen.timestamp())
        self.problems.changed.add(problem_id)
        if not problem.count:
            self._on_route[problem.request_service, problem.watched_route].remove(problem)
            self.problems.leaving[problem_id] = self.problems.by_id.pop(problem_id)

    def _add_steps(self, trace: AnalysedTrace) -> None:
        """The server's problems learn from the page what the user did before they showed."""
        for id in served_problems(trace) & self.problems.by_id.keys():
            self.problems.by_id[id].steps = list(trace.run.steps)
            self.problems.changed.add(id)

    def _count(self, finding: Finding, trace_id: str, run: Run, now: datetime) -> Problem:
        is_new = self.marks.add((trace_id, finding.problem))
        problem = self.problems.by_id.get(finding.problem)
        if not problem:
            # Even if the trace was counted before: its problem has expired or was evicted since.
            is_new = True
            problem = self.problems.by_id[finding.problem] = life.new_problem(finding, run, now)
            self._on_route[run.service, run.watched_route].append(problem)
            self.problems.leaving.pop(problem.id, None)
        if is_new:
            if problem.fix:
                self.reopened.add(problem.id)
            life.count_occurrence(problem, finding, run, now)
        self.problems.changed.add(problem.id)
        return problem


def served_problems(trace: AnalysedTrace) -> set[str]:
    """Those that the server had in answering a page's requests."""
    return {finding.problem for request in trace.summary.served for finding in request.findings}
