"""What holds for any spans at all, and for any bytes at all."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.errors import BadInput, TooLarge
from tabmate_probe.masking.statements import mask_statement
from tests.support.trace_builders import (
    KINDS,
    encode,
    entry,
    flatten,
    har,
    jaeger,
    loop,
    otlp,
    protobuf,
    report_on,
    request,
    span,
    zipkin,
)

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@st.composite
def forests(draw):
    """Any span may name any parent, so there are orphans, cycles, shared ids, skew and children that outlive."""
    ids = st.integers(1, 12).map("{:016x}".format)
    times = st.integers(0, 12).map(lambda n: n * 50) | st.integers(0, 2400).map(lambda n: n / 4)
    sketch = st.builds(
        span,
        st.sampled_from("ab"),
        times,
        times,
        id=ids,
        parent=st.just("") | ids,
        service=st.sampled_from("xy"),
        kind=st.sampled_from(KINDS),
        error=st.sampled_from([None, None, "boom"]),
        tags=st.sampled_from([{}, {"db.statement": "SELECT 1"}, {"db.statement": "SELECT a"}]),
    )
    return draw(st.lists(sketch, min_size=1, max_size=16))


@quick
@given(forests())
def test_self_time_is_never_negative_and_the_path_never_exceeds_the_request(sketches):
    [trace] = report_on(otlp(sketches)).traces
    assert all(0 <= row.self_ms <= row.duration_ms for row in trace.spans)
    assert all(row.parent is None or row.parent < position for position, row in enumerate(trace.spans))
    assert sum(step.ms for step in trace.critical_path) <= trace.request_ms + 0.01
    assert all(0 < step.ms <= trace.spans[step.span].duration_ms for step in trace.critical_path)
    assert all(0 <= finding.saving_ms <= trace.request_ms for finding in trace.findings)
    assert trace.request_ms <= trace.duration_ms


@quick
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 400), st.integers(0, 400)), max_size=20))
def test_under_one_root_the_path_is_exactly_the_request_and_self_time_is_what_no_child_covers(shapes):
    sketches = flatten(request(100))
    for number, (parent, start, length) in enumerate(shapes, 1):
        sketches.append(span("s", start / 4, length / 4, id=f"{number:016x}", parent=sketches[parent % number].id))
    [trace] = report_on(otlp(sketches)).traces

    def quarters(sketch):
        return set(range(int(sketch.start * 4), int((sketch.start + sketch.ms) * 4)))

    own = {s.id: quarters(s).difference(*(quarters(c) for c in sketches if c.parent == s.id)) for s in sketches}
    assert {row.id: row.self_ms for row in trace.spans} == {id: len(left) / 4 for id, left in own.items()}
    assert sum(step.ms for step in trace.critical_path) == 100


@quick
@given(forests().flatmap(lambda sketches: st.tuples(st.just(sketches), st.permutations(sketches))))
def test_the_order_of_spans_and_their_format_change_nothing(orders):
    expected = report_on(otlp(orders[0])).traces
    for save in (protobuf, jaeger, zipkin):
        assert report_on(save(orders[1])).traces == expected


@quick
@given(st.text(), st.text(), st.sampled_from(["''", "\\'"]))
def test_no_part_of_a_string_literal_survives(before, after, quote):
    literal = f"{before}¤{after}¤".replace("\\", "\\\\").replace("'", quote)
    assert "¤" not in mask_statement(f"SELECT a FROM t WHERE b = '{literal}' AND c = '{literal}'")


def reads_or_refuses(data):
    with contextlib.suppress(BadInput, TooLarge):
        json.loads(report_on(data).model_dump_json())


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def failing():
    return flatten(request(50, *loop(1), error="boom", tags={"http.status_code": "500"}))


ODD = [
    None,
    True,
    -1,
    1e308,
    float("nan"),
    10**30,
    "",
    "\ud800",
    "9" * 5000,
    "²",
    [],
    [[]],
    {},
    {"low": -1, "high": -1},
]
DOCUMENTS = {
    "otlp": otlp(failing()),
    "jaeger": jaeger(failing()),
    "zipkin": zipkin(failing()),
    "har": har(entry("http://a/", 0, 5, status=302, headers={"Location": "//[b"}, _transferSize=5)),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_any_value_in_any_place_is_read_or_refused(name):
    document = DOCUMENTS[name]
    assert report_on(document).format == name
    for holder, key in list(places(document)):
        original = holder[key]
        for holder[key] in ODD:
            reads_or_refuses(document)
        holder[key] = original


@settings(quick, max_examples=300)
@given(st.sampled_from([protobuf(failing()), *map(encode, DOCUMENTS.values())]), st.data())
def test_damaged_bytes_are_read_or_refused(data, source):
    start = source.draw(st.integers(0, len(data)))
    reads_or_refuses(data[:start] + source.draw(st.binary(max_size=4)) + data[start + source.draw(st.integers(0, 4)) :])
