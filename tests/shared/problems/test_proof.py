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
    if fault == "slow":  # its table has shrunk, though it returns as many rows
        visits.append({"is_lucky": True})

    for _ in range(2):
        app.tally.fixed.clear()
        for _ in range(8):
            changes = [{}, {"unrelated_edits": chance.randrange(99)}, {"has_new_column": True}]
            changes.append({"has_new_condition": chance.random() < 0.5})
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


@pytest.mark.parametrize("has_probe", [True, False])
def test_a_loop_that_has_a_new_condition_is_still_there(history, has_probe):
    app = history("loop", has_probe=has_probe)
    first = app.problem
    app.restart(has_new_condition=True)
    for visit in ({}, {"cache": "rows"}, {"rows": 1}, {"rows": 2}):
        app.visit(3, **visit)

    assert first.status == "open"


def test_a_query_string_that_always_took_a_way_without_the_loop_proves_nothing(history):
    app = history("loop")
    app.restart(settings="DEBUG = True")
    app.visit(3, input="eager")
    assert "The same request" in app.waits_for

    app.visit()
    app.visit(input="eager")
    app.restart(unrelated_edits=1)
    app.visit(3, input="eager")

    assert "passed before the change too" in app.waits_for


@pytest.mark.parametrize(
    ("listing", "fix"), [("FROM orders JOIN items ON items.is_open", "its columns"), ("FROM orders", "chunks")]
)
def test_a_loop_is_fixed_by_reading_a_table_that_was_already_joined_or_by_several_batches(history, listing, fix):
    app = history("loop", listing=listing)
    app.restart(fix=fix)
    app.visit(3)

    assert app.problem.status == "fixed"


def test_an_error_that_stopped_by_itself_is_not_fixed_by_an_unrelated_edit(history):
    app = history("error")
    app.visit(is_lucky=True)
    app.restart(unrelated_edits=1)
    app.visit(3, is_lucky=True)
    assert "passed before the change too" in app.waits_for

    app.restart(fix="in its function")
    app.visit(3)
    assert app.problem.status == "fixed"


@pytest.mark.parametrize("has_probe", [True, False])
def test_the_same_query_on_a_smaller_table_is_no_fix(history, has_probe):
    app = history("slow", has_probe=has_probe)
    app.restart(unrelated_edits=1)
    app.visit(3, is_lucky=True)

    assert "A new query or plan" in app.waits_for


@pytest.mark.parametrize(
    ("path", "other", "waits_for"),
    [
        ("/orders?name=ann", "name=bob", None),
        ("/orders/3f2b8c1e-55d0-4c1a-9a77-0e1f6c2d9b44", "page=2", None),
        ("/orders?name=Redacted", "name=Redacted", "do not record"),
    ],
)
def test_without_the_probe_the_address_of_a_get_is_its_input(history, path, other, waits_for):
    app = history("error", has_probe=False, usual_path=path)
    app.restart(fix="elsewhere")
    app.visit(3, input=other)
    assert app.problem.status == "open"

    app.visit(3)
    assert waits_for in app.waits_for if waits_for else app.problem.status == "fixed"


@pytest.mark.parametrize(("fault", "fix"), [("loop", "prefetch"), ("error", "elsewhere")])
def test_a_problem_that_was_stored_without_its_work_is_fixed_by_a_later_change(history, fault, fix):
    app = history(fault)
    stored = app.problem.model_dump(exclude={"fault": True, "finding": {"loop"}}) | {"version": 1}
    vars(app.problem).update(vars(Problem.model_validate(stored)))
    app.visit(3, cache="page")
    assert "changes count from now" in app.waits_for or "on the same code" in app.waits_for
    app.restart(unrelated_edits=1)
    app.visit(3, rows=0, input="usual" if fault == "loop" else "search")
    assert app.problem.status == "open"

    app.restart(fix=fix)
    app.visit(3)

    assert app.problem.status == "fixed"
