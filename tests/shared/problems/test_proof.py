"""A problem is fixed only when something changed, and a comparable request did the same work without it."""

import random

import pytest

from tabmate.problems import life
from tabmate.problems.problem import Problem
from tests.shared.problems.histories import FIXES, KINDS, History

NO_PROOF = [
    {"cache": "page"},
    {"cache": "rows"},
    {"input": "search", "rows": 0},
    {"input": "id-14", "rows": 1},
    {"rows": 2},
    {"status": 302},
    {"status": 403},
    {"app": "another"},
]


@pytest.fixture
def history(tmp_path):
    def begin(fault, **options):
        history = History(tmp_path, fault, **options)
        history.visit()
        return history

    return begin


@pytest.mark.parametrize("seed", range(30))
def test_fixed_is_said_of_real_fixes_alone_and_within_three_runs(history, seed):
    chance = random.Random(seed)
    fault, has_probe = chance.choice(list(KINDS)), chance.random() < 0.7
    app = history(fault, has_probe=has_probe, method=chance.choice(["GET", "POST"]) if has_probe else "GET")
    visits = [*NO_PROOF, {"input": "page-2"}, {}]
    if fault == "slow" and not has_probe:  # with no count of rows, a smaller table looks like a quicker query
        visits.remove({"rows": 2})

    for _ in range(2):
        app.tally.fixed.clear()
        for _ in range(8):
            changes = [{}, {"unrelated_edits": chance.randrange(99)}, {"has_new_column": True}]
            if chance.random() < 0.5:
                app.restart(**chance.choice(changes))
            app.visit(chance.choice([1, 3]), **chance.choice(visits))
            assert not app.tally.fixed
            assert app.waits_for

        app.visit()
        app.restart(fix=chance.choice(FIXES[fault]))
        # A loop's fix may be seen in a database that was seeded again.
        app.visit(3, **({"rows": chance.randint(5, 30)} if fault == "loop" else {}))
        assert (app.problem.status, app.waits_for) == ("fixed", None)

        app.restart(fix="")
        app.visit()
        assert app.problem.status == "open"


@pytest.mark.parametrize(
    ("fault", "visit", "sentence"),
    [
        ("loop", {"rows": 2}, "seen only with 2 rows since the change"),
        ("loop", {"input": "search", "rows": 0}, "A run with 5 rows or more"),
        ("loop", {"cache": "page"}, "left out queries"),
        ("loop", {"status": 302}, "status 302"),
        ("loop", {"app": "another"}, "another app"),
        ("error", {"input": "id-14"}, "The same request"),
        ("slow", {"rows": 2}, "A run with 10 rows or more"),
    ],
)
def test_until_a_fix_is_proved_the_problem_says_what_it_waits_for(history, fault, visit, sentence):
    app = history(fault)
    assert "A change of the code" in app.waits_for
    app.visit(**visit)
    assert "on the same code" in app.waits_for or "app" in visit

    app.restart(fix=FIXES[fault][1])
    app.visit(3, **visit)

    assert sentence in app.waits_for


@pytest.mark.parametrize("fault", ["error", "slow"])
def test_a_change_to_its_own_function_is_proved_by_another_input(history, fault):
    app = history(fault)
    app.restart(fix="in its function")
    app.visit(3, input="id-14")

    assert app.problem.status == "fixed"


def test_a_loop_is_proved_by_other_ids(history):
    app = history("loop")
    app.restart(fix="join")
    app.visit(3, input="id-14", rows=7)

    assert app.problem.status == "fixed"


def test_a_search_is_no_batch_for_a_loop_over_the_same_table(history):
    app = history("loop", looped_table="orders")
    app.restart(unrelated_edits=1)
    app.visit(3, input="search", cache="rows")
    assert app.problem.status == "open"

    app.restart(fix="prefetch")
    app.visit(3, input="search")
    assert app.problem.status == "fixed"


def test_a_problem_that_a_person_reopens_takes_another_change(history):
    app = history("loop")
    app.restart(fix="join")
    app.visit(3)
    life.reopen(app.problem, app.problem.last_seen, "ann")
    app.visit(3)
    assert "on the same code" in app.waits_for

    app.restart(fix="prefetch")
    app.visit(3)
    assert app.problem.status == "fixed"


@pytest.mark.parametrize("fault", KINDS)
def test_a_problem_that_was_stored_without_its_work_is_fixed_by_a_later_change(history, fault):
    app = history(fault)
    stored = app.problem.model_dump(exclude={"fault": True, "finding": {"loop"}}) | {"version": 1}
    vars(app.problem).update(vars(Problem.model_validate(stored)))
    app.visit(3, cache="page")
    assert "changes count from now" in app.waits_for or "on the same code" in app.waits_for

    app.restart(fix=FIXES[fault][1])
    app.visit(3)

    assert app.problem.status == "fixed"
