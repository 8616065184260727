"""Real traces with known causes, and the inputs of bug reports."""

import pytest

from tabmate.analysis.examining import analyze
from tabmate.analysis.kinds import KINDS
from tests.support.recordings import FOLDERS, RECORDINGS, is_right, labels, recorded
from tests.support.trace_builders import kinds

KNOWN_MISSES = {
    "falcon-urllib3-retry.json.gz",  # the tries are inside one span
    "aiohttp-ok-scores.json.gz",  # nothing shows that it is a stream, here or in the next two
    "fastify-ok-ticks.json.gz",
    "spring-ok-sse.json.gz",
    "fastify-bull-error.json.gz",  # the job's span is not marked as failed, so the request's is blamed
    "pyramid-requests-n1.json.gz",  # eight addresses with no id in them pass for different calls in a row
}


def trace_of(name):
    [file] = RECORDINGS.glob(f"*/{name}.json.gz")
    return analyze(file.read_bytes()).traces[0]


def findings(name):
    return trace_of(name).findings


def bug_report(name):
    return analyze((RECORDINGS / "bug_reports" / name).read_bytes())


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_true_cause_comes_first_and_a_healthy_trace_has_no_finding(folder):
    assert {label["file"] for label in labels(folder) if not is_right(folder, label)} <= KNOWN_MISSES


@pytest.mark.parametrize(
    ("name", "count", "remedy"),
    [
        ("go-n1", 40, "join"),
        ("go-n1-goroutines", 30, "join"),
        ("go-n1-open-rows", 60, "join"),
        ("go-insert-loop", 50, "batch"),
        ("django-drf-n1-50", 50, "select_related"),
        ("django-drf-nested-fast", 180, "prefetch_related"),
        ("django-insert-loop", 200, "bulk_create"),
        ("fastapi-n1-fast", 150, "selectinload"),
        ("fastapi-redis-loop", 300, "MGET"),
        ("express-n1-promise-all", 120, "Sequelize"),
        ("graphql-n1-nested", 150, "DataLoader"),
        ("koa-mongoose-n1", 40, "populate"),
        ("koa-typeorm-n1", 50, "TypeORM"),
        ("falcon-peewee-n1", 40, "Peewee"),
        ("fastify-knex-all", 60, "whereIn"),
        ("nest-prisma-n1", 50, "Prisma"),
        ("starlette-tortoise-save", 40, "Tortoise"),
        ("starlette-strawberry-n1", 40, "DataLoader"),
    ],
)
def test_a_loop_is_one_finding_that_counts_calls_and_names_its_librarys_remedy(name, count, remedy):
    [loop] = findings(name)
    assert (loop.kind, loop.count) == ("n_plus_one", count)
    assert remedy in loop.advice


def test_loops_of_identical_reads_of_messages_and_of_model_calls_each_get_their_own_advice():
    loops = [findings(name)[0] for name in ("fastapi-stampede", "celery-publish-loop", "llm-serial-chats")]
    assert [(loop.kind, loop.count) for loop in loops] == [("n_plus_one", count) for count in (6, 100, 8)]
    assert len({KINDS["n_plus_one"].advice, *(loop.advice for loop in loops)}) == 4


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("django-drf-n1-50", ['FROM "books"']),  # the query that fetched the rows
        ("flask-n1-template", ["shelf.html"]),
        ("flask-slow-template", ["matrix.html"]),
        ("llm-long-generation", ["gpt-4o-mini", "2000"]),
        ("express-cpu-gap", ['FROM "authors"']),  # the query beside the gap
        ("express-fk-error", ["SequelizeForeignKeyConstraintError"]),
        ("fastapi-deep-error", ["UndefinedColumn", "bin_location"]),
        ("falcon-mongo-dup", ["insert hens"]),  # the last call, since no exception was recorded
    ],
)
def test_a_finding_carries_the_facts_of_the_trace_that_lead_to_its_fix(name, facts):
    assert [fact for fact in facts if fact not in findings(name)[0].detail] == []


def test_retries_count_each_try():
    [retries] = findings("fastapi-retry-storm")
    assert (retries.kind, retries.count, retries.is_failure) == ("retries", 5, False)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("django-integrity-error", "urls.py:42 in signup"),
        ("flask-n1-own-parent-fast", "inventory.py:30 in inventory.rate_book"),
        ("hapi-typeerror", "/app/app.js:25 in Object.typeerror"),
        ("starlette-asyncpg-timeout", "/app/star.py:63 in asyncpg_timeout"),
        ("express-fk-error", "None"),  # its stack holds only the library's frames
    ],
)
def test_a_finding_has_its_place_in_the_apps_own_code(name, place):
    assert str(findings(name)[0].code) == place


@pytest.mark.parametrize("name", ["fastify-fetch-refused", "starlette-httpx-429"])
def test_tries_with_their_connections_and_their_last_pause_are_one_finding(name):
    assert [finding.kind for finding in findings(name)] == ["retries"]


def test_a_loop_of_messages_costs_its_time_though_a_task_ends_with_the_request():
    assert findings("fastify-bull-loop")[0].saving_ms > 900


@pytest.mark.parametrize(
    ("loop", "fixed"),
    [
        ("django-drf-nested-fast", "django-ok-prefetch"),
        ("django-insert-loop", "django-ok-bulk"),
        ("express-n1-fast", "express-ok-join"),
        ("falcon-peewee-n1", "falcon-ok-peewee-ok"),
        ("koa-mongoose-n1", "koa-ok-mongoose-populate"),
        ("koa-typeorm-n1", "koa-ok-typeorm-ok"),
        ("fastify-knex-n1", "fastify-ok-knex-join"),
        ("nest-prisma-n1", "nest-ok-prisma-include"),
        ("nest-drizzle-n1", "nest-ok-drizzle-in"),
        ("pyramid-alchemy-n1", "pyramid-ok-alchemy-selectin"),
        ("starlette-tortoise-n1", "starlette-ok-tortoise-prefetch"),
        ("starlette-strawberry-n1", "starlette-ok-strawberry-loader"),
    ],
)
def test_the_time_at_stake_is_near_what_the_recorded_fix_saved(loop, fixed):
    before, after = trace_of(loop), trace_of(fixed)
    assert 0.85 < (before.request_ms - after.request_ms) / before.findings[0].saving_ms < 1.15


def test_a_gap_before_the_first_query_may_be_a_pool_that_has_no_span():
    assert "connection" in findings("fastify-knex-pool")[0].advice
    assert "connection" not in findings("fastify-cpu")[0].advice


def test_a_query_that_two_spans_record_is_listed_once():
    [trace] = analyze(recorded("main_stacks", "flask-n1-template")).traces
    assert [statement.count for statement in trace.statements] == [120, 1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("orm-and-driver-siblings-loop.json", [("n_plus_one", 8)]),
        ("orm-and-driver-siblings-once.json", []),
        ("mongo-command-name-only.json", []),
        ("graphql-different-operations.har", [("serial_calls", 6)]),
        ("sqlcommenter-duplicate.json", [("duplicate_call", 3)]),
        ("spring-different-queries.json", []),
        ("spring-loop.json", [("n_plus_one", 12)]),
        ("php-pdo-loop.json", [("n_plus_one", 15)]),
        ("go-errskip-loop.json", [("n_plus_one", 8)]),
        ("rails-query-cache.json", []),
        ("blocked-by-extension.har", []),
        ("cancelled-by-page.har", []),
        ("link-prefetch.har", []),
        ("cors-preflight.har", []),
        ("ie11-hidden-gzip.har", []),
        ("python-console-exporter.json", [("n_plus_one", 5)]),
    ],
)
def test_a_reported_file_gives_the_right_findings(name, expected):
    assert [(finding.kind, finding.count) for finding in bug_report(name).traces[0].findings] == expected


def test_an_open_socket_is_no_part_of_a_pages_load():
    [trace] = bug_report("open-websocket.har").traces
    assert (trace.request_ms, kinds(trace)) == (200, [])


@pytest.mark.parametrize("name", ["sql-bracket-apostrophe.json", "redis-hello-error.json"])
def test_a_reported_leak_is_closed(name):
    assert "PRIVATE" not in bug_report(name).model_dump_json()
