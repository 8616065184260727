"""`POST /v1/traces`, from an exporter to a session's poll."""

import asyncio
import gzip
import time
from urllib.parse import urlsplit

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tabmate.stores.traces.store import TRACES_PER_SCOPE
from tabmate_interactions.exports.parcels import MAX_TRACES_PER_EXPORT
from tests.support import browsing
from tests.support.client import Client
from tests.support.rendering import links
from tests.support.trace_builders import encode, fetch, flatten, logs, logs_protobuf, loop, otlp, protobuf, request
from tests.support.waiting import eventually

PROTOBUF = {"Content-Type": "application/x-protobuf"}
KEYS = {name: f"{name}-0123456789abcdef" for name in ("app", "ann", "bob")}


@pytest.fixture
async def client(copilot):
    return await copilot("interactions")


@pytest.fixture
def settled(redis, keys):
    return lambda: browsing.analysed(redis, keys)


def orders(count=12, **more):
    stock = request(count * 10 + 8, *loop(count), name="GET /stock", service="stock", start=2)
    spans = flatten(request(count * 10 + 12, fetch("http://stock/stock", 1, count * 10 + 10, stock), **more))
    for one in spans[3:]:
        one.service = "stock"
    return spans


async def export(client, spans, number=1):
    response = await client.post("/v1/traces", otlp(spans, f"{number:032x}"))
    assert (response.status, response.json) == (200, {})


async def poll(client, session):
    return (await client.post(f"/sessions/{session}/interactions")).json["summary"]


async def test_the_real_exporter_is_heard(client):
    def application():
        provider = TracerProvider(shutdown_on_exit=False)
        exporter = OTLPSpanExporter(f"{client.url}/v1/traces", compression=Compression.Gzip)
        provider.add_span_processor(BatchSpanProcessor(exporter))
        with pytest.raises(KeyError), provider.get_tracer("shop").start_as_current_span("GET /returns"):
            raise KeyError("label")
        provider.shutdown()

    session = await client.session()
    await asyncio.to_thread(application)

    news = await eventually(lambda: poll(client, session))
    assert "GET /returns" in news
    assert "KeyError" in news


async def test_spans_from_two_services_in_any_order_and_sent_twice_are_one_trace(client, settled):
    session, spans = await client.session(), orders()
    zipped = gzip.compress(protobuf(spans[2:9], f"{1:032x}"))

    await export(client, spans[7:][::-1])
    reply = await client.post("/v1/traces", zipped, PROTOBUF | {"Content-Encoding": "gzip"})
    await export(client, spans[:2])
    await export(client, spans[:2])
    await settled()

    assert (reply.status, reply.headers["content-type"], reply.content) == (200, "application/x-protobuf", b"")
    news = await poll(client, session)
    assert (news.count("GET /orders took 132 ms"), news.count("12 times")) == (1, 1)
    assert await poll(client, session) == ""
    assert (await client.get(f"/traces/{1:032x}")).json["summary"]["span_count"] == len(spans)


async def test_late_spans_complete_a_trace_without_counting_or_telling_it_again(client, settled):
    session, spans = await client.session(), orders()
    news = []
    for batch in (spans[:-2], spans[-2:]):
        await export(client, batch)
        await settled()
        news.append(await poll(client, session))

    [problem] = (await client.get("/problems")).json["problems"]
    assert ("10 times" in news[0], news[1], problem["count"]) == (True, "", 1)
    assert (await client.get(f"/traces/{1:032x}")).json["summary"]["span_count"] == len(spans)


async def test_findings_go_to_the_most_recently_active_session_unless_a_span_names_one(client, settled):
    active, named, idle = [await client.session() for _ in range(3)]
    await client.post(f"/sessions/{active}/interactions", {"clicked": "orders"})

    await export(client, orders(7, tags={"session.id": "the application's own", "enduser.id": "42"}), 1)
    await export(client, orders(8, tags={"session.id": named}), 2)
    await settled()

    news = [await poll(client, session) for session in (active, named, idle, await client.session())]
    assert [("7 times" in one, "8 times" in one) for one in news] == [(1, 0), (0, 1), (0, 0), (1, 0)]


async def test_the_first_session_hears_of_the_page_load_before_it(client, settled):
    await export(client, orders())
    await settled()
    session = await client.session()

    assert "12 times" in await poll(client, session)
    assert len((await client.get(f"/sessions/{session}/traces")).json["traces"]) == 1


async def test_with_sign_in_a_trace_reaches_only_whom_it_names(copilot, settled):
    url = (await copilot("interactions", api_keys=",".join(map(":".join, KEYS.items())))).url
    app, ann, bob = (Client(url, key) for key in KEYS.values())
    sessions = {user: await user.session() for user in (app, ann, bob)}

    assert (await Client(url).post("/v1/traces", otlp(orders()))).status == 401
    await export(app, orders(6, tags={"enduser.id": "ann"}), 1)
    await export(app, orders(7, tags={"session.id": sessions[bob]}), 2)
    await export(app, orders(8), 3)
    await export(app, orders(9, tags={"enduser.id": "nobody"}), 4)
    await export(bob, flatten(request(1, name="mine", start=-5, tags={"enduser.id": "bob"})), 1)
    await settled()

    news = [await poll(user, session) for user, session in sessions.items()]
    assert [[count for count in range(6, 10) if f"{count} times" in one] for one in news] == [[], [6], [7]]


async def test_a_refusal_is_a_status_in_the_encoding_of_the_request(client):
    cut = await client.post("/v1/traces", protobuf(orders())[:-9], PROTOBUF)
    assert (cut.status, cut.headers["content-type"]) == (400, "application/x-protobuf")
    assert "cut off" in Status.FromString(cut.content).message

    for body, headers, status, cause in [
        ({"data": [1]}, {}, 400, "resourceSpans"),
        (encode(otlp(orders()))[:-9], {"Content-Type": "application/json; charset=utf-8"}, 400, "cut off"),
        ({}, {"Content-Type": "text/plain"}, 415, "content type"),
        ({}, {"Content-Encoding": "zstd"}, 415, "gzip"),
    ]:
        response = await client.post("/v1/traces", body, headers)
        assert (response.status, cause in response.json["message"]) == (status, True)


async def test_a_logged_exception_joins_its_span_whichever_comes_first(client, settled):
    session = await client.session()
    raised = {"exception.type": "ValueError", "exception.message": "No coupon 'PRIVATE-1'"}
    early, late = (flatten(request(20, name=f"GET /{name}", error="")) for name in ("early", "late"))
    records = [(early[0].id, 17, raised), (early[0].id, 17, {"user": "PRIVATE"})]

    await export(client, late, 2)
    zipped = gzip.compress(logs_protobuf(*records, trace_id=f"{1:032x}"))
    assert (await client.post("/v1/logs", zipped, PROTOBUF | {"Content-Encoding": "gzip"})).status == 200
    await client.post("/v1/logs", logs(*records, trace_id=f"{9:032x}"))  # whose spans never come
    await export(client, early, 1)
    assert (await client.post("/v1/logs", logs(*records, trace_id=f"{2:032x}"))).json == {}
    await settled()

    assert "ValueError" in await poll(client, session)
    for number in (1, 2):
        report = (await client.get(f"/traces/{number:032x}")).content
        assert (b"ValueError: No coupon" in report, b"PRIVATE" in report) == (True, False)
    assert (await client.get(f"/traces/{9:032x}")).status == 404


async def test_the_good_spans_of_an_export_are_kept_and_the_rest_counted(client, settled):
    export = otlp(orders(), f"{1:032x}")
    spans = export["resourceSpans"][-1]["scopeSpans"][0]["spans"]
    spans += [spans[0] | flaw for flaw in ({"startTimeUnixNano": "noon"}, {"traceId": ""}, {"traceId": "0" * 32})]

    reply = await client.post("/v1/traces", export)
    await settled()

    assert (reply.status, reply.json["partialSuccess"]["rejectedSpans"]) == (200, "3")
    assert (await client.get(f"/traces/{1:032x}")).json["summary"]["span_count"] == len(orders())


@pytest.mark.parametrize("signal", ["logs", "metrics"])
async def test_logs_and_metrics_are_answered_in_the_encoding_of_the_request(client, signal):
    replies = [await client.post(f"/v1/{signal}", *sent) for sent in [({}, {}), (b"", PROTOBUF)]]
    assert [(reply.status, reply.content) for reply in replies] == [(200, b"{}"), (200, b"")]


async def test_an_empty_export_succeeds(client):
    for body, headers in [({}, {}), ({"resourceSpans": []}, {}), (b"", PROTOBUF)]:
        assert (await client.post("/v1/traces", body, headers)).status == 200


async def test_spans_past_a_limit_are_a_partial_success(client):
    child = orders()[1:2]
    body = b"".join(protobuf(child, f"{number + 1:032x}") for number in range(MAX_TRACES_PER_EXPORT + 3))

    assert (await client.post("/v1/traces", body, PROTOBUF)).content.startswith(b"\n")


async def test_of_a_flood_a_sample_is_stored_and_all_is_counted_and_a_rare_problem_has_its_link(client, redis, keys):
    session, flood = (
        await client.session(),
        [browsing.page("/health") for _ in range(499)],
    )  # with the last, as many as are added at once
    now, _ = await redis.time()
    await redis.zadd(keys.due_traces, {f"to come {n}": (now + 600) * 1000 for n in range(TRACES_PER_SCOPE)})
    await browsing.export(client, *flood, browsing.page("/returns", status=500, ended=time.time() + 1))

    async def all_counted():
        return [route["count"] for route in (await client.get("/routes")).json["routes"]] == [499, 1]

    await eventually(all_counted)
    [link] = links(await poll(client, session))
    assert (await client.get(urlsplit(link).path)).status == 200
    assert (await client.get("/traces")).json["total"] == 101

    async def the_rest_is_counted():
        return b'tabmate_traces_not_stored_total{reason="flood"} 399' in (await client.get("/metrics")).content

    await eventually(the_rest_is_counted)


async def test_while_the_analysis_is_behind_exporters_are_asked_to_come_back_and_that_is_counted(copilot, redis, keys):
    client = await copilot("gateway")
    now, _ = await redis.time()
    await redis.zadd(keys.due_traces, {"a trace": (now - 30) * 1000})

    refused = await client.post("/v1/traces", otlp(orders()))

    assert (refused.status, refused.headers["retry-after"]) == (503, "2")
    metrics = dict(line.rsplit(" ", 1) for line in (await client.get("/metrics")).content.decode().splitlines())
    assert float(metrics["tabmate_trace_lag_seconds"]) >= 30
    assert (metrics["tabmate_traces_waiting"], metrics['tabmate_exports_refused_total{reason="behind"}']) == (
        "1.0",
        "1.0",
    )
