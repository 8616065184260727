"""Finding the changes that the tests prove, in few runs.

    run all the changes together ── no objection ──▶ proved
      │ objection
    blame the one change that the objecting test ran through, or halve the suspects, running only such tests
      │
    put each culprit's next alternative in its place, and begin again

Only a run of the whole command, with exactly the changes that are kept, ever proves them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tabmate.analysis.fix.changes import Change, Workspace
from tabmate.analysis.fix.needs import Need
from tabmate.analysis.fix.objections import Objection, objections, unproved
from tabmate.analysis.fix.trials import Trial
from tabmate.errors import SetupError

Tests = frozenset[str] | None  # None for all
Runner = Callable[[Mapping[str, bytes], Tests], Trial]
"""Runs the command with these files in place of the app's."""

_MOST_RUNS = 60
_TESTS_RERUN = 10


@dataclass
class Prover:
    needs: Sequence[Need]
    first: Trial
    workspace: Workspace
    run: Runner
    _unchanged: dict[Tests, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    _confirmed: set[str] = field(default_factory=set)  # reasons that an unchanged run did not explain
    _runs: int = 0
    _need_each_other: bool = False  # some tests fail when they run without the rest

    @property
    def changes(self) -> list[Change]:
        return list(dict.fromkeys(need.changes[0] for need in self.needs if need.changes))

    @property
    def _can_select(self) -> bool:
        return self.first.can_select_tests and not self._need_each_other

    def prove(self) -> Trial:
        """The run that proves what is then left in `changes`. With none left, it is the first run.

        Tests may fail in the first run, as one that counts queries does, if the changes make them all pass.
        """
        self._unchanged[None].append(self.first)
        objected: frozenset[str] = frozenset()  # tests that have refused a change, and so are quick to ask again
        unexplained: set[str] | None = None  # tests that objected in the last whole run, and not when run alone
        while (changes := self.changes) and self._runs < _MOST_RUNS:
            if objected and self._can_select and self._refute(changes, self._try(changes, objected)[1], objected):
                continue
            trial, found = self._try(changes, None)
            if unexplained is not None:
                found = [one for one in found if one.test in unexplained or not one.may_be_noise]
            if not found and not self._drop_unproved(trial):
                return trial
            tests = None if unexplained is not None else self._tests_to_rerun(found)
            if found and not self._refute(changes, found, tests):
                objected, unexplained = frozenset(), {one.test for one in found}
            else:
                objected, unexplained = objected | (tests or frozenset()), None
        for need in self.needs:
            if need.changes:
                need.changes = []
                need.refusals.append(f"no proof was reached in {_MOST_RUNS} runs")
        if not self.first.passed:
            raise SetupError(f"{min(self.first.failed_tests)} fails, so nothing was proved. Make it pass first.")
        return self.first

    def _try(self, changes: Sequence[Change], tests: Tests) -> tuple[Trial, list[Objection]]:
        tests = tests if self._can_select else None
        self._runs += 1
        trial = self.run(self.workspace.patched(changes), tests)
        if not self.first.passed and tests is None:
            self._require_mended(trial)
        found = objections(trial, self._baselines(tests), tests)
        is_new_selection = tests is not None and not self._unchanged[tests]  # alone, a test may see other rows
        if not trial.passed and tests is None:
            self._require_passing(self._tests_to_rerun(found))
        elif any(is_new_selection or (one.may_be_noise and one.reason not in self._confirmed) for one in found):
            # It runs afterwards, so that a time that moved on during the changed run has moved on in this one too.
            if not self._passes_unchanged(tests) and tests is not None:
                return self._try(changes, None)
            found = objections(trial, self._baselines(tests), tests)
            self._confirmed |= {one.reason for one in found if not one.is_noisy}
        return trial, found

    def _passes_unchanged(self, tests: Tests) -> bool:
        self._runs += 1
        again = self.run({}, tests)
        is_as_at_first = again.passed or bool(again.failed_tests and again.failed_tests <= self.first.failed_tests)
        if is_as_at_first:
            self._unchanged[tests].append(again)
        elif tests is not None:
            self._need_each_other = True
        return is_as_at_first

    def _require_mended(self, trial: Trial) -> None:
        """After a first run that failed: its failures must be gone, and it must have had every test to compare."""
        failed = self.first.failed_tests
        if still := failed & trial.failed_tests:
            raise SetupError(f"{min(still)} fails, also with the changes, so nothing was proved. Make it pass first.")
        if {test for test, _ in trial.exchanges} - {test for test, _ in self.first.exchanges} - failed:
            raise SetupError(f"The command stopped when {min(failed)} failed. Let it go on after a failure.")

    def _require_passing(self, failed: Tests) -> None:
        """A failure counts against a change only if the tests pass a second time without it."""
        if len(self._unchanged[None]) > 1 or (failed and (self._unchanged[failed] or self._passes_unchanged(failed))):
            return
        if not self._passes_unchanged(None):
            raise SetupError(
                "The command passed at first, and now fails with no change, so it can prove nothing. "
                "A test may be flaky, or leave rows or files behind. No file was changed."
            )

    def _baselines(self, tests: Tests) -> list[Trial]:
        return self._unchanged[None] + (self._unchanged[tests] if tests else [])

    def _tests_to_rerun(self, found: list[Objection]) -> Tests:
        if not self._can_select:
            return None
        # A command that fails before any test, as on an import, does so with any test.
        own = [test for need in self.needs for test, _ in list(need.requests)[:1]]
        named = dict.fromkeys(filter(None, [one.test for one in found])) or dict.fromkeys(filter(None, own))
        return frozenset(list(named)[:_TESTS_RERUN]) or None

    def _refute(self, changes: list[Change], found: list[Objection], tests: Tests) -> bool:
        """Take out the changes that these objections are to. False if there are none, or they do not come again."""
        culprits: dict[Change, str] = {}
        for one in found:
            suspects = self._suspects(changes, [one])
            # Where the unchanged runs differ too, a difference has to come a second time.
            has_come_again = bool(self._unchanged[tests]) and len(self._baselines(tests)) > 2
            if len(suspects) == 1 and (has_come_again or not one.is_noisy):
                culprits.setdefault(suspects[0], one.reason)
        if found and not culprits:
            culprits = self._search(changes, tests, found)
        for need in self.needs:
            if need.changes and need.changes[0] in culprits:
                _refuse(need, culprits[need.changes[0]])
        return bool(culprits)

    def _search(self, changes: list[Change], tests: Tests, found: list[Objection]) -> dict[Change, str]:
        """Try the suspects and then the others, or each half, until a change stands alone with an objection."""
        suspects = self._suspects(changes, found)
        if len(suspects) < len(changes):
            parts = [suspects, [change for change in changes if change not in suspects]]
        else:
            parts = [part for part in (changes[: len(changes) // 2], changes[len(changes) // 2 :]) if part]
        for part in parts:
            if self._runs < _MOST_RUNS and (of_part := self._try(part, tests)[1]):
                return {part[0]: of_part[0].reason} if len(part) == 1 else self._search(part, tests, of_part)
        if len(changes) > 1 and (together := self._try(changes, tests)[1]):
            return {suspects[-1]: f"beside the other changes, {together[0].reason}"}
        return {}

    def _suspects(self, changes: list[Change], found: list[Objection]) -> list[Change]:
        """Those on a line that built a query of an objecting test. If there is none, all."""
        tests = {one.test for one in found}
        lines = {line for (test, _), one in self.first.exchanges.items() if test in tests for line in one.built_at}
        return [change for change in changes if change.place in lines] or changes

    def _drop_unproved(self, trial: Trial) -> bool:
        reasons = [(need, unproved(need, trial, self._unchanged[None])) for need in self.needs if need.changes]
        for need, reason in reasons:
            if reason:
                file = need.changes[0].file
                _refuse(need, reason)
                if file not in trial.patched_files:  # nor would another change to it run
                    need.changes = [change for change in need.changes if change.file != file]
        return any(reason for _, reason in reasons)


def _refuse(need: Need, reason: str) -> None:
    need.refusals.append(f"with {need.changes.pop(0)}, {reason}")
