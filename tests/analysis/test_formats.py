import base64
import gzip
import json

import pytest

from tabmate.analysis.formats import NoSpans, NotATrace
from tabmate.analysis.limits import MAX_BYTES, MAX_SPANS
from tabmate.errors import BadInput, TooLarge
from tests.support.trace_builders import (
    TRACE_ID,
    encode,
    entry,
    fetch,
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


def checkout():
    stock = request(180, name="GET /stock", start=110, service="stock", error="Out of stock: café")
    return flatten(request(300, *loop(8), fetch("http://stock/stock", 100, 200, stock)))


CLEAN = report_on(otlp(checkout())).traces


def respelled(**changes):
    document = otlp(checkout())
    for group in document["resourceSpans"]:
        for record in group["scopeSpans"][0]["spans"]:
            for name, change in changes.items():
                for key in [key for key in record if key.endswith(name)]:
                    record[key] = change(record[key])
    return document


def renamed(**names):
    text = json.dumps(otlp(checkout()))
    for old, new in names.items():
        text = text.replace(f'"{old}"', f'"{new}"')
    return text.encode()


def halves(text):
    low = int(text) & 0xFFFFFFFF
    return {"low": low - (low >> 31 << 32), "high": int(text) >> 32, "unsigned": True}


def pretty(document):
    return json.dumps(document, indent=2, ensure_ascii=False)


SPELLINGS = {
    "protobuf": protobuf(checkout()),
    "jaeger": jaeger(checkout()),
    "jaeger, bare": jaeger(checkout())["data"][0],
    "jaeger, data as an object": {"data": jaeger(checkout())["data"][0]},
    "jaeger, in traces": {"traces": jaeger(checkout())["data"]},
    "jaeger's third API": {"result": otlp(checkout())},
    "zipkin": zipkin(checkout()),
    "zipkin's search": [zipkin(checkout())],
    "zipkin, in traces": {"traces": [zipkin(checkout())]},
    "zipkin's spans, in traces": {"traces": zipkin(checkout())},
    "otlp, in traces": {"traces": [otlp(checkout())]},
    "tempo": renamed(resourceSpans="batches", scopeSpans="instrumentationLibrarySpans"),
    "kinds as text": respelled(kind=str),
    "snake case": renamed(resourceSpans="resource_spans", spanId="span_id", endTimeUnixNano="end_time_unix_nano"),
    "ids in upper case": respelled(Id=str.upper),
    "ids in base64": respelled(Id=lambda text: base64.b64encode(bytes.fromhex(text)).decode()),
    "zeros for no parent": respelled(parentSpanId=lambda text: text or "0" * 16),
    "times as numbers": respelled(UnixNano=int),
    "times in halves": respelled(UnixNano=halves),
    "enums by name": respelled(
        kind={2: "SPAN_KIND_SERVER", 3: "SPAN_KIND_CLIENT"}.get,
        status=lambda status: status and status | {"code": "STATUS_CODE_ERROR"},
    ),
    "JSON Lines": b"\r\n".join(encode(otlp([sketch])) for sketch in checkout()) + b"\n\n",
    "documents end to end": "".join(pretty(otlp([sketch])) for sketch in checkout()).encode(),
    "byte-order mark and CRLF": pretty(otlp(checkout())).replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell's UTF-16": pretty(otlp(checkout())).encode("utf-16"),
    "a blank first line": b"\n" + encode(otlp(checkout())),
    "gzip": gzip.compress(protobuf(checkout()), mtime=0),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_trace_gives_the_same_report(spelling):
    assert (CLEAN[0].trace_id, CLEAN[0].span_count, CLEAN[0].error_count) == (TRACE_ID, 11, 1)
    assert report_on(SPELLINGS[spelling]).traces == CLEAN


def test_protobuf_whose_second_byte_is_a_brace_is_still_protobuf():
    files = (protobuf(flatten(span("x" * length, 0, 5))) for length in range(100))
    assert report_on(next(data for data in files if data.startswith(b"\n{"))).format == "otlp"


def test_a_batch_that_was_sent_twice_counts_once():
    [trace] = report_on(otlp(checkout() * 2)).traces
    assert (trace.findings, trace.error_count) == (CLEAN[0].findings, 1)


@pytest.mark.parametrize("flag", [{"shared": True}, {}])
def test_zipkins_halves_nest_and_each_keeps_its_own_children(flag):
    records = zipkin(
        [
            span("call", 0, 100, id="a", kind="client", service="web"),
            span("serve", 10, 80, id="a", kind="server", service="api"),
            span("work", 20, 50, id="b", parent="a", service="api"),
            span("connect", 0, 5, id="c", parent="a", service="web"),
        ]
    )
    records[1] |= flag
    [trace] = report_on(records).traces
    rows = [(row.name, row.depth, row.self_ms) for row in trace.spans]
    assert rows == [("call", 0, 15), ("connect", 1, 5), ("serve", 1, 30), ("work", 2, 50)]


def test_a_zipkin_fragment_joins_its_span_and_an_empty_error_tag_counts():
    [timed] = zipkin([span("", 0, 100, id="a")])
    fragment = timed | {"timestamp": None, "duration": None, "name": "late name", "tags": {"error": ""}}
    [trace] = report_on([fragment, timed]).traces
    assert [(row.name, row.duration_ms) for row in trace.spans] == [("late name", 100)]
    assert (trace.span_count, trace.error_count) == (2, 1)


def test_a_jaeger_link_to_another_trace_is_no_parent():
    document = jaeger(checkout())
    document["data"][0]["spans"][0]["references"] = [{"refType": "FOLLOWS_FROM", "traceID": "f" * 32, "spanID": "1"}]
    assert report_on(document).traces == CLEAN


def test_each_har_page_is_a_trace_and_so_are_the_entries_without_one():
    document = har(
        entry("http://a/", 0, 10), entry("http://b/", 0, 30, page="two"), entry("http://c/", 0, 20, page=None)
    )
    assert [trace.name for trace in report_on(document).traces] == ["GET http://b/", "GET http://c/", "GET http://a/"]


def test_a_har_entry_without_a_time_lasts_as_long_as_its_phases_in_any_zone():
    timings = {"blocked": -1, "dns": 1.5, "connect": 30, "ssl": 20, "send": 0, "wait": 50.25, "receive": None}
    first = entry("http://a/", 0, 1) | {"startedDateTime": "2026-03-01T09:00:00.000+09:00"}
    second = entry("http://a/b", 0, 1) | {
        "startedDateTime": "2026-03-01T00:00:00.100Z",
        "time": None,
        "timings": timings,
    }
    assert report_on(har(first, second)).traces[0].duration_ms == 181.75


def test_half_a_character_in_a_har_does_not_spoil_it():
    report = report_on(har(entry("http://a/\ud83d", 0, 5, content={"text": "\ud83d"})))
    assert json.loads(report.model_dump_json())["traces"][0]["span_count"] == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"name,duration\nGET,5", "neither JSON nor OTLP protobuf"),
        (b"```json\n{}\n```", "begins with '`'"),
        (b"// saved from Jaeger\n{}", "begins with '/'"),
        (b"2026-01-01 started", "neither JSON nor OTLP protobuf"),
        (b"<!doctype html>", "begins with '<'"),
        (b'{"spans": [1, 2,, 3], "more": "text"}', "broken in line 1, column 17"),
        (protobuf(checkout())[:-9], "cut off"),
        (gzip.compress(encode(otlp(checkout())), mtime=0)[:-20], "cut off"),
        (b"[" * 5_000 + b"1" + b"]" * 5_000, "too deeply"),
        (b"[" * 100_000, "too deeply"),
        (encode(respelled(name=lambda _: [1])), "OTLP span 1 cannot be read: name"),
        (encode(respelled(startTimeUnixNano=lambda _: "noon")), "OTLP span 1 cannot be read: startTimeUnixNano: "),
        (encode([zipkin(checkout())[0] | {"timestamp": 1_760_000_000 * 10**9}]), "wrong unit"),
        (encode([{"traceId": "a", "id": "b", "binaryAnnotations": []}]), "v1"),
        (encode({"resourceSpans": "many"}), "OTLP trace cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(BadInput, match=cause):
        report_on(data)


def test_json_cut_at_any_byte_is_called_cut_off():
    data = encode(jaeger(checkout()[-1:]))
    for length in range(1, len(data)):
        with pytest.raises(BadInput, match="cut off"):
            report_on(data[:length])


@pytest.mark.parametrize(
    "value",
    [
        {"data": [{"id": 1, "total": 5}]},
        {"traceId": "abc", "id": "7", "status": 500, "timestamp": 1},
        {"batches": [{"id": 1}]},
        {"spans": [{"start": 0, "label": "PERSON"}]},
        {"log": {"entries": ["started"]}},
        {"data": [], "user": "ann"},
        json.loads("[" * 199 + '["[[[\\"["]' + "]" * 199),
        "text",
    ],
)
def test_an_applications_own_json_is_not_taken_for_a_trace(value):
    with pytest.raises(NotATrace):
        report_on(value)


@pytest.mark.parametrize(
    "value", [None, [], {}, {"traces": []}, {"data": [], "total": 0}, {"resourceSpans": []}, har()]
)
def test_an_empty_answer_holds_no_spans(value):
    with pytest.raises(NoSpans):
        report_on(value)


def test_what_is_past_a_limit_is_refused():
    with pytest.raises(TooLarge, match="64 MB"):
        report_on(gzip.compress(b" " * (MAX_BYTES + 1), compresslevel=1))
    with pytest.raises(TooLarge, match="250,001 spans"):
        report_on({"resourceSpans": [{"scopeSpans": [{"spans": [{}] * (MAX_SPANS + 1)}]}]})
    with pytest.raises(TooLarge, match="lists and objects"):
        report_on(b"[" + b"[]," * 6_000_000 + b"[]]")
