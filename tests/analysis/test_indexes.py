"""The index that is proposed for a query, by the plan that a real SQLite gives it."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tabmate.analysis.plans import PlanStep, QueryPlan, Table, read_plan
from tabmate.analysis.remedies.indexes import missing_index
from tabmate_probe.auto.explain.explainer import DIGEST, PLAN, Explainer
from tabmate_probe.auto.explain.statements import can_be_explained
from tabmate_probe.auto.libraries import Database
from tabmate_probe.masking.statements import mask_statement

SCHEMA = """
CREATE TABLE orders (id integer PRIMARY KEY, customer int, placed int, paid bool, note text, shop, till, code);
CREATE TABLE lines (id integer PRIMARY KEY, order_id int, "group" int);
CREATE TABLE shops (id integer PRIMARY KEY, name text);
CREATE INDEX composite ON orders (shop, till);
CREATE UNIQUE INDEX partial ON orders (code) WHERE paid;
INSERT INTO orders (id) VALUES (1), (50000);
INSERT INTO lines (id) VALUES (1), (90000);
"""
BY_CUSTOMER = "SELECT * FROM orders WHERE customer = 7"


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        yield database


@pytest.fixture
def explainer(tmp_path):
    return Explainer(tmp_path / "slow", lambda text: text.encode().hex()[-200:])


def recorded(explainer, database, statement, ms=200):
    query = SimpleNamespace(database=Database("sqlite3", "sqlite"), cursor=database.cursor(), statement=statement)
    vars(query).update(parameters=None, start=0, end=ms * 10**6, exception=None, attributes={})
    explainer.explain(query)
    return query.attributes


def proposed(explainer, database, statement, returned=None):
    plan = read_plan(recorded(explainer, database, statement)[PLAN])
    return missing_index(mask_statement(statement), "sqlite", plan, returned)


@pytest.mark.parametrize(
    ("statement", "index"),
    [
        (BY_CUSTOMER, "orders (customer)"),
        (
            'SELECT 1 FROM "orders" "T3" WHERE ("T3"."placed" > 5 AND ("T3"."customer" IN (1, 2)))',
            "orders (customer, placed)",
        ),
        ("SELECT count(*) FROM orders AS orders_1 WHERE 7 = orders_1.customer AND paid = 1", "orders (customer)"),
        ("SELECT * FROM orders WHERE till = 3", "orders (till)"),
        ("SELECT * FROM orders ORDER BY placed DESC LIMIT 20", "orders (placed)"),
        ("UPDATE orders SET note = 'a;b' WHERE customer = 7", "orders (customer)"),
        ('SELECT * FROM lines WHERE "group" = 1', 'lines ("group")'),
        ("SELECT * FROM orders o JOIN lines l ON l.order_id = o.id WHERE o.shop = 1", "lines (order_id)"),
        ("SELECT (SELECT count(*) FROM lines U0 WHERE U0.order_id = (orders.id)) FROM orders", "lines (order_id)"),
        ("SELECT * FROM lines WHERE order_id IN (SELECT id FROM orders WHERE shop = 1)", "lines (order_id)"),
    ],
)
def test_the_proposed_index_is_used_and_is_not_proposed_again(explainer, database, statement, index):
    change = proposed(explainer, database, statement).change
    assert change.endswith(f"_idx ON {index}")
    database.execute(change)
    assert change.split()[2] in recorded(explainer, database, statement)[PLAN]
    assert proposed(explainer, database, statement) is None


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT customer, count(*) FROM orders GROUP BY customer ORDER BY customer LIMIT 5",
        "SELECT * FROM orders ORDER BY placed",
        "SELECT * FROM orders WHERE note LIKE '%torn%'",
        "SELECT * FROM orders WHERE lower(note) = 'torn' AND customer <> 7 AND NOT till = 1",
        "SELECT * FROM orders WHERE customer = 7 OR note = 'torn'",
        "SELECT * FROM orders WHERE paid = 1 AND customer = placed",
        "SELECT sum(till) FROM orders WHERE placed > 0",
        "SELECT * FROM orders o JOIN lines l ON l.order_id = o.id",
        "SELECT * FROM orders o LEFT JOIN shops s ON s.id = o.shop AND o.customer = 7",
        "SELECT * FROM orders WHERE code = 7",
        "SELECT * FROM orders NOT INDEXED WHERE shop = 7",
        "SELECT * FROM shops WHERE name = 'small'",
    ],
)
def test_no_index_is_proposed_that_exists_or_would_spare_no_rows(explainer, database, statement):
    assert proposed(explainer, database, statement) is None


def test_the_rows_that_came_back_say_whether_a_condition_keeps_few(explainer, database):
    assert proposed(explainer, database, BY_CUSTOMER, returned=30_000) is None
    assert (
        proposed(explainer, database, "SELECT * FROM orders WHERE placed > 5", returned=30).subject == "orders.placed"
    )


@pytest.mark.parametrize(
    "condition", ["= %s", "= $1::INTEGER", "= %(id_1)s::INTEGER", "= ANY(%s)", "= ANY(ARRAY[?, ?])"]
)
def test_postgres_gets_an_index_where_its_planner_expects_few_rows(condition):
    scan = PlanStep("Seq Scan on orders", scans="orders", kept=10)
    plan = QueryPlan((scan,), (Table("orders", rows=10**6, columns={"customer_id": "integer"}),))
    statement = f"SELECT * FROM public.orders WHERE customer_id {condition}"
    assert missing_index(statement, "postgresql", plan, None).change == "CREATE INDEX ON orders (customer_id)"
    assert missing_index(statement, "postgresql", replace(plan, steps=(replace(scan, kept=500_000),)), None) is None
    assert missing_index(statement[:35] + "((…", "postgresql", plan, None) is None


def test_a_statement_is_explained_once_and_only_if_it_is_slow(explainer, database):
    seen = []
    database.set_authorizer(lambda _action, table, *_: seen.append(table) or sqlite3.SQLITE_OK)
    assert (recorded(explainer, database, BY_CUSTOMER, ms=1), seen) == ({}, [])
    first = recorded(explainer, database, "SELECT note FROM orders WHERE note = 'a'")
    reads = seen.count("orders")
    assert recorded(explainer, database, "SELECT note FROM orders WHERE note = 'b'") == first
    assert seen.count("orders") == reads > 0


def test_a_query_that_an_index_has_made_quick_tells_of_its_new_plan_also_after_a_restart(explainer, database, tmp_path):
    before = recorded(explainer, database, BY_CUSTOMER)[DIGEST]
    database.execute("CREATE INDEX added ON orders (customer)")
    restarted = Explainer(tmp_path / "slow", lambda text: text.encode().hex()[-200:])
    after = recorded(explainer, database, BY_CUSTOMER, ms=1)
    assert after == recorded(restarted, database, BY_CUSTOMER, ms=1)
    assert set(after[DIGEST].split("-")).isdisjoint(before.split("-"))


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT 1; DELETE FROM a",
        r"SELECT 'a\'; DELETE FROM a; --'",
        "SELECT $$'$$; DELETE FROM a --'",
        "ANALYZE SELECT 1",
    ],
)
def test_what_explain_might_run_is_not_explained(statement):
    assert not can_be_explained(statement, None)


def test_a_plan_from_outside_is_masked_again_and_a_broken_one_is_none():
    plan = read_plan(json.dumps({"steps": [{"text": "Filter: (email = 'ann@example.com')", "depth": 10**9}]}))
    assert str(plan).strip() == "Filter: (email = ?)"
    assert read_plan('{"steps": 1}') is None
