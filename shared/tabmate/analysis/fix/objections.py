"""What a run with changes shows against them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tabmate.analysis.fix.likeness import Likeness, is_reordered, likeness
from tabmate.analysis.fix.needs import Need
from tabmate.analysis.fix.trials import Exchange, Key, Trial


class Objection(NamedTuple):
    test: str  # empty if the runner names none
    reason: str
    may_be_noise: bool = False  # another unchanged run may show that it is
    is_noisy: bool = False  # the unchanged runs of its request differ too


def objections(changed: Trial, unchanged: Sequence[Trial], tests: frozenset[str] | None) -> list[Objection]:
    """`tests` are those that the changed run was limited to."""
    if not changed.passed:
        failed = [Objection(test, f"{test} fails") for test in sorted(changed.failed_tests)]
        return failed or [Objection("", "the command fails")]
    found = []
    keys = {key for trial in (changed, *unchanged) for key in trial.exchanges if tests is None or key[0] in tests}
    for key in sorted(keys):
        # A test whose name holds something random is in no other run, and so is a request that is made by chance.
        before = [trial.exchanges.get(key) for trial in unchanged]
        after = changed.exchanges.get(key)
        known = [exchange for exchange in before if exchange]
        if after and known:
            reasons = list(_differences(after, known))
        elif any(key[0] in trial.failed_tests for trial in unchanged):  # it stopped there, before this request
            reasons = []
        else:
            is_steady = len(known) == len(before) if known else any(_has_test(trial, key[0]) for trial in unchanged)
            reasons = ["is made only without the change" if known else "is new"] if is_steady else []
        where = f"request {key[1]} of {key[0]}" if key[0] else f"request {key[1]}"
        if reasons:
            is_noisy = len({(one.head, one.body, one.written, one.queries) for one in known}) > 1
            found.append(Objection(key[0], f"{where} {reasons[0]}", may_be_noise=True, is_noisy=is_noisy))
    return found


def unproved(need: Need, changed: Trial, unchanged: Sequence[Trial]) -> str:
    """Why a whole run with no objection does not prove this need's change, or nothing if it does."""
    if need.changes[0].file not in changed.patched_files:
        return "the patched file was not the one that ran"
    shown = [(key, changed.exchanges[key]) for key in need.requests if key in changed.exchanges]
    if shown and not any(exchange.built_at for _, exchange in shown):
        return "the probe did not follow the ORM in that run"
    if any(need.loads & exchange.loads for _, exchange in shown):
        return "the loop is still there"
    if not any(exchange.queries < min(one.queries for one in _runs_of(key, unchanged)) for key, exchange in shown):
        return "it saves no query"
    read = [(key, exchange) for key, exchange in shown if not exchange.is_unread]
    if not read:
        return "no test reads its streamed response to the end, so that cannot be compared"
    bodies = (likeness(exchange.body, [one.body for one in _runs_of(key, unchanged)]) for key, exchange in read)
    if all(found is Likeness.ROUGHLY for found in bodies):
        return "its responses differ too much between unchanged runs to be compared word for word"
    return ""


def _differences(after: Exchange, before: list[Exchange]) -> Iterator[str]:
    if likeness(after.head, [one.head for one in before]) is Likeness.DIFFERENT:
        yield "has another status or other headers"
    body = likeness(after.body, [one.body for one in before])
    if body is Likeness.DIFFERENT:
        yield "has another body"
    # The words of a random fixture all pass for noise.
    may_hide_order = body is not Likeness.SAME and after.queries < before[0].queries
    if may_hide_order and is_reordered(after.values_shown, [one.values_shown for one in before]):
        yield "has its rows in another order"
    if likeness(after.written, [one.written for one in before]) is Likeness.DIFFERENT:
        yield "writes something else"
    most = max(one.queries for one in before)
    if after.queries > most:
        yield f"makes more queries: {after.queries}, from {most}"


def _runs_of(key: Key, trials: Sequence[Trial]) -> list[Exchange]:
    return [trial.exchanges[key] for trial in trials if key in trial.exchanges]


def _has_test(trial: Trial, test: str) -> bool:
    return (test, 1) in trial.exchanges
