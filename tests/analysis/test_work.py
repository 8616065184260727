"""What a request did is read from its trace, whoever recorded it."""

import pytest

from tabmate.analysis.examining import analyze
from tabmate.analysis.work import batch_in, signature_of, tables_in
from tests.support.trace_builders import encode, flatten, jaeger, otlp, request


@pytest.mark.parametrize(
    ("statement", "tables", "batch"),
    [
        (
            'SELECT "a"."id" FROM "public"."Orders" a JOIN `items` i ON i.id IN (?, ?, ?) FOR UPDATE',
            ("orders", "items"),
            3,
        ),
        (
            "SELECT (SELECT count(*) FROM items), id FROM orders WHERE id IN (SELECT a, b FROM c)",
            ("orders", "items", "c"),
            0,
        ),
        ("INSERT INTO [tags] (a, b) VALUES (?, ?), (?, ?) ON CONFLICT DO UPDATE SET a = ?", ("tags",), 2),
    ],
)
def test_a_statement_gives_its_tables_and_the_size_of_its_batch(statement, tables, batch):
    assert (tables_in(statement), batch_in(statement)) == (tables, batch)


def test_a_new_column_or_a_longer_list_is_the_same_call_and_a_new_join_is_not():
    same = ["SELECT id FROM a WHERE id IN (?)", "SELECT id, note FROM a WHERE id IN (?, ?)"]
    assert len({*map(signature_of, same)}) == 1
    assert signature_of("INSERT INTO a (x) VALUES (?)") == signature_of("INSERT INTO a (x, y) VALUES (?, ?)")
    assert signature_of(same[0]) != signature_of("SELECT id FROM a JOIN b WHERE id IN (?)")


@pytest.mark.parametrize("name", ["service.version", "vcs.ref.head.revision"])
def test_a_resources_version_or_revision_tells_releases_apart_in_otlp_and_jaeger(name):
    def versions(value):
        as_otlp, as_jaeger = otlp(flatten(request(10))), jaeger(flatten(request(10)))
        as_otlp["resourceSpans"][0]["resource"]["attributes"].append({"key": name, "value": {"stringValue": value}})
        as_jaeger["data"][0]["processes"]["shop"]["tags"] = [{"key": name, "value": value}]
        return [analyze(encode(one)).traces[0].work.versions["shop"] for one in (as_otlp, as_jaeger)]

    first, same = versions("1.0")
    assert [one.differs_from(first) for one in (same, *versions("1.1"))] == [False, True, True]


@pytest.mark.parametrize(
    ("tags", "is_known"),
    [
        ({"http.method": "GET", "url.path": "/orders/13"}, True),
        ({"http.method": "GET", "url.path": "/orders/13", "url.query": "q=ann"}, True),
        ({"http.method": "GET", "http.target": "/orders/13?q=ann"}, True),
        ({"http.method": "POST", "url.path": "/orders/13"}, False),
    ],
)
def test_without_the_probe_an_input_is_known_only_where_the_address_is_all_of_it(tags, is_known):
    [trace] = analyze(encode(otlp(flatten(request(10, tags=tags))))).traces
    assert (bool(trace.work.input), "ann" in trace.model_dump_json()) == (is_known, False)
