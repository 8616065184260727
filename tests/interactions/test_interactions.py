"""`POST /sessions/{id}/interactions`, through the gateway, Redis and the worker."""

import asyncio
import gzip

import psutil
import pytest

from tabmate.analysis.limits import MAX_BYTES
from tabmate.bus.client import Bus
from tabmate.jobs.traces import RecordInteraction
from tabmate.stores.sessions import Sessions
from tabmate.stores.sessions.store import MAX_NOTES
from tabmate.stores.traces.store import TRACES_PER_SESSION
from tests.support.client import Client
from tests.support.trace_builders import encode, flatten, jaeger, loop, otlp, protobuf, query, request, span, zipkin
from tests.support.waiting import eventually


@pytest.fixture
async def client(copilot):
    return await copilot("interactions")


@pytest.fixture
async def session(client):
    return await client.session()


def orders(count=48):
    return flatten(request(count * 10 + 20, *loop(count)))


def padded(document):
    """The same, too large to be analysed inside the worker."""
    return encode(document) + b" " * 5 * 2**20


def analysers():
    return [child for child in psutil.Process().children() if "tabmate_interactions.offload" in child.cmdline()]


async def told(client, session, body=None):
    response = await client.post(f"/sessions/{session}/interactions", body)
    assert response.status == 200, response.content
    return response.json["summary"]


async def listed(client, session):
    return (await client.get(f"/sessions/{session}/traces")).json["traces"]


async def test_a_stranger_can_neither_send_to_a_session_nor_list_its_traces(copilot):
    url = (await copilot("interactions", api_keys="ann:ann-0123456789abcdef,bob:bob-0123456789abcdef")).url
    session = await Client(url, "ann-0123456789abcdef").session()

    for stranger, status in [(Client(url), 401), (Client(url, "bob-0123456789abcdef"), 404)]:
        assert (await stranger.post(f"/sessions/{session}/interactions", otlp(orders()))).status == status
        assert (await stranger.get(f"/sessions/{session}/traces")).status == status


async def test_each_format_gives_the_finding_with_its_subject_and_milliseconds(client):
    bodies = [otlp(orders()), {"traces": [jaeger(orders())]}, zipkin(orders()), gzip.compress(protobuf(orders()))]
    for body in [*bodies, padded(otlp(orders()))]:
        summary = await told(client, await client.session(), body)

        for part in ("GET /orders took 500 ms", "48 times", "480 ms", "SELECT * FROM items WHERE order_id = ?"):
            assert part in summary


async def test_a_job_that_is_run_again_gives_the_summary_that_its_first_run_never_delivered(session, redis, keys):
    user, bus = (await Sessions(redis, keys).find(session)).user, Bus(redis, keys)
    job, body = RecordInteraction(user=user, session=session), encode(otlp(orders()))
    async with bus.listening():
        first = await bus.call(job, body)
        await redis.delete(keys.job(job.id), keys.log(job.id))

        assert "48 times" in first
        assert await bus.call(job, body) == first
        assert await bus.call(job.model_copy(update={"id": "another"}), body) == ""


async def test_a_problem_is_told_once_to_each_session(client, session):
    assert await told(client, session, otlp(orders()))
    assert await told(client, session, otlp(orders())) == await told(client, session) == ""
    assert await told(client, session, otlp(orders(49), "b" * 32)) == ""
    assert await told(client, await client.session(), otlp(orders(49)))


async def test_a_chosen_file_always_gives_its_findings_and_must_be_a_trace(client, session, redis, keys):
    for _ in range(2):
        uploaded = (await client.post(f"/sessions/{session}/traces", otlp(orders()))).json
        assert ("N+1" in uploaded["summary"], [trace["kinds"] for trace in uploaded["traces"]]) == (
            True,
            [["n_plus_one"]],
        )

    refused = await client.post(f"/sessions/{session}/traces", {"name": "shop", "version": "1.0.0"})
    assert (refused.status, refused.json["detail"][:11]) == (400, "Not a trace")
    assert (await Sessions(redis, keys).conversation(session, 1)).notes == []


async def test_an_upload_says_what_it_left_out_and_a_part_never_replaces_the_whole(client, session):
    async def upload(spans):
        return (await client.post(f"/sessions/{session}/traces", otlp(spans))).json

    await upload(orders())
    part = await upload(orders()[:3])
    assert ("only a part" in part["summary"], [trace["kinds"] for trace in part["traces"]]) == (True, [["n_plus_one"]])

    [problem] = (await client.get("/problems")).json["problems"]
    await client.request("PATCH", f"/problems/{problem['id']}", {"status": "muted"})
    assert "1 muted problem" in (await upload(orders()))["summary"]


async def test_a_healthy_request_is_kept_but_not_spoken_of(client, session):
    assert await told(client, session, otlp(flatten(request(12, query("SELECT 1", 1, 3))))) == ""

    [trace] = await listed(client, session)
    assert (trace["name"], trace["request_ms"], trace["findings"]) == ("GET /orders", 12, 0)
    assert (await client.get(trace["waterfall"].removeprefix(client.url))).status == 200


async def test_a_request_is_compared_with_those_before_it_and_never_with_later_ones(client, session):
    def run(number, ms):
        steps = (span(f"step {n}", n * ms / 10, ms / 10) for n in range(10))
        return otlp(flatten(request(ms, *steps)), f"{number:032x}")

    for number, ms in [(1, 400), (2, 50), (3, 50), (4, 50), (1, 400)]:
        assert await told(client, session, run(number, ms)) == ""
    assert "median of 50 ms" in await told(client, session, run(5, 400))


async def test_of_too_many_traces_the_worst_and_the_newest_are_kept(client, session):
    pings = [otlp(flatten(request(1, name=f"GET /ping/{n}", start=n)), f"{n:032x}") for n in range(1, 301)]

    assert "48 times" in await told(client, session, {"traces": [otlp(orders()), *pings]})
    names = [trace["name"] for trace in await listed(client, session)]
    assert len(names) == TRACES_PER_SESSION
    assert (names[0], names[-1]) == ("GET /ping/300", "GET /orders")


async def test_other_json_is_kept_as_a_few_short_notes(client, session, redis, keys):
    for number in range(MAX_NOTES + 3):
        assert await told(client, session, {"cart": number, "rows": ["x" * 500] * 500}) == ""
    for nothing in (b"null", {}, [], {"traces": []}, {"data": None}):
        assert await told(client, session, nothing) == ""

    notes = (await Sessions(redis, keys).conversation(session, 1)).notes
    assert [note[:10] for note in notes] == [f'{{"cart": {number}' for number in range(3, MAX_NOTES + 3)]
    assert max(map(len, notes)) <= 2000


async def test_bad_input_is_refused_with_its_cause(client, session):
    refusals = [
        (encode(otlp(orders()))[:-40], 400, "cut off"),
        (b"<html>", 400, "begins with '<'"),
        (b"\x1f\x8b\x08", 400, "gzip"),
        (b"[" * 5_000 + b"1" + b"]" * 5_000, 400, "too deeply"),
        (padded({"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]}), 400, "span 1"),
        ({"resourceSpans": [{"scopeSpans": [{"spans": [{}] * 250_001}]}]}, 413, "250,000"),
        (gzip.compress(b" " * (MAX_BYTES + 1), 1), 413, "64 MB"),
    ]
    for body, status, cause in refusals:
        response = await client.post(f"/sessions/{session}/interactions", body)
        assert (response.status, cause in response.json["detail"]) == (status, True), response.content

    unsent = await client.post(f"/sessions/{session}/interactions", headers={"Content-Length": MAX_BYTES + 1})
    assert unsent.status == 413


async def test_a_large_trace_holds_up_no_small_one_and_stops_when_its_caller_leaves(client, session):
    large = asyncio.create_task(told(client, session, padded(otlp(orders(7)))))
    [analyser] = await eventually(analysers)
    analyser.suspend()

    assert "48 times" in await told(client, session, otlp(orders()))
    assert not large.done()
    large.cancel()
    await eventually(lambda: not analyser.is_running())


async def test_the_worker_outlives_an_analysis_that_is_killed(client, session):
    body = padded(otlp(orders()))
    doomed = asyncio.create_task(client.post(f"/sessions/{session}/interactions", body))
    [analyser] = await eventually(analysers)
    analyser.kill()

    assert "too little memory" in (await doomed).json["detail"]
    assert "48 times" in await told(client, session, body)


async def test_an_agent_folder_sets_the_thresholds(copilot, agent_dir):
    client = await copilot("interactions", agent_dir=agent_dir(tabmate={"thresholds": {"nPlusOneCount": 3}}))

    assert "3 times" in await told(client, await client.session(), otlp(flatten(request(80, *loop(3, ms=20)))))
