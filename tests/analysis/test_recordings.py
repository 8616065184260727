"""Real traces with known causes, and the inputs of bug reports."""

import pytest

from tabmate.analysis.examining import analyze
from tests.support.recordings import FOLDERS, RECORDINGS, is_right, labels, recorded
from tests.support.trace_builders import kinds

KNOWN_MISSES = {
    "falcon-urllib3-retry.json.gz",  # the tries are inside one span
    "aiohttp-ok-scores.json.gz",  # nothing shows that it is a stream, here or in the next
    "fastify-ok-ticks.json.gz",
    "fastify-bull-error.json.gz",  # the job's span is not marked as failed, so the request's is blamed
    "pyramid-requests-n1.json.gz",  # eight addresses with no id in them pass for different calls in a row
}


def findings(name):
    [file] = RECORDINGS.glob(f"*/{name}.json.gz")
    return analyze(file.read_bytes()).traces[0].findings


def bug_report(name):
    return analyze((RECORDINGS / "bug_reports" / name).read_bytes())


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_true_cause_comes_first_and_a_healthy_trace_has_no_finding(folder):
    assert {label["file"] for label in labels(folder) if not is_right(folder, label)} <= KNOWN_MISSES


@pytest.mark.parametrize(
    ("name", "count", "remedy"),
    [
        ("django-drf-n1-50", 50, "select_related"),
        ("django-drf-nested-fast", 180, "prefetch_related"),
        ("django-insert-loop", 200, "bulk_create"),
        ("fastapi-n1-fast", 150, "selectinload"),
        ("fastapi-redis-loop", 300, "MGET"),
        ("fastapi-stampede", 6, "once"),
        ("express-n1-promise-all", 120, "include in Sequelize"),
        ("graphql-n1-nested", 150, "DataLoader"),
        ("celery-publish-loop", 100, "one batch"),
        ("llm-serial-chats", 8, "one prompt"),
        ("koa-mongoose-n1", 40, "populate"),
        ("koa-typeorm-n1", 50, "TypeORM"),
        ("falcon-peewee-n1", 40, "Peewee"),
        ("fastify-knex-all", 60, "whereIn() in Knex"),
        ("nest-prisma-n1", 50, "include in Prisma"),
        ("starlette-tortoise-save", 40, "Tortoise's bulk_create"),
        ("starlette-strawberry-n1", 40, "DataLoader"),
    ],
)
def test_a_loop_is_one_finding_that_counts_calls_and_names_its_librarys_remedy(name, count, remedy):
    [loop] = findings(name)
    assert (loop.kind, loop.count) == ("n_plus_one", count)
    assert remedy in loop.advice


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("django-drf-n1-50", 'The query before the loop: SELECT … FROM "books"'),
        ("flask-n1-template", "the template shelf.html"),
        ("flask-slow-template", "the template matrix.html"),
        ("llm-long-generation", "gpt-4o-mini: 12 tokens in and 2000 tokens out"),
        ("express-cpu-gap", 'after SELECT "id", "name" FROM "authors" AS "author" WHERE "author"."id" = ? and before'),
        ("express-fk-error", "SequelizeForeignKeyConstraintError: insert or update on table"),
        ("fastapi-deep-error", 'UndefinedColumn: column "bin_location" does not exist'),
        ("fastapi-retry-storm", "Failed 4 of 5 tries"),
        ("falcon-mongo-dup", "The last call before it: insert hens"),
    ],
)
def test_a_finding_says_what_is_needed_to_fix_it(name, words):
    assert words in findings(name)[0].detail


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


def test_a_gap_before_the_first_query_may_be_a_pool_that_has_no_span():
    assert "waited for a database connection" in findings("fastify-knex-pool")[0].advice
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
