import asyncio
from datetime import UTC, datetime

import pytest

from tabmate.notifications import announce
from tabmate.stores.sessions import Sessions
from tabmate.stores.traces.report import Finding, TraceReport
from tabmate.stores.traces.store import KEPT_SECONDS, TRACES_PER_USER, PackedTrace, TraceStore


@pytest.fixture
def store(redis, keys):
    return TraceStore(redis, keys)


def packed(trace_id, name="GET /orders", repeats=0, ms=100.0):
    finding = Finding(
        kind="n_plus_one",
        subject="SELECT ?",
        subject_is_query=True,
        service="shop",
        count=repeats,
        total_ms=ms,
        saving_ms=ms,
        detail="",
        advice="",
        spans=[],
    )
    empty = ("slowest_spans", "slowest_queries", "operations", "statements", "caveats", "critical_path", "spans")
    report = TraceReport(
        trace_id=trace_id,
        name=name,
        service="shop",
        started_at=datetime(2026, 1, 1, tzinfo=UTC),
        span_count=1,
        error_count=0,
        duration_ms=ms,
        request_ms=ms,
        findings=[finding] if repeats else [],
        **{field: [] for field in empty},
    )
    return PackedTrace.of(report)


async def ids(store, user, session):
    return [trace.summary.trace_id for trace in await store.recent(user, session, limit=1000)]


async def test_a_session_sees_only_its_own_traces_newest_first(store):
    await store.save("ann", "one", packed("a1"))
    await store.save("ann", "two", packed("b2"))
    await store.save("ann", "one", packed("c3"))

    assert await ids(store, "ann", "one") == ["c3", "a1"]
    assert await ids(store, "bob", "one") == []
    assert (await store.latest("ann", "two")).summary.trace_id == "b2"
    assert (await store.find("ann", "one", "A")).summary.trace_id == "a1"
    assert await store.find("ann", "one", "b2") is None
    assert [run.key for run in await store.runs("ann")] == ["c3", "b2", "a1"]


async def test_a_link_stays_good_when_its_trace_is_saved_again(store):
    first = await store.save("ann", "one", packed("a", ms=100))
    await store.save("ann", "one", packed("a", ms=250))

    assert (await store.report(first.token)).duration_ms == 250
    assert await ids(store, "ann", "one") == ["a"]
    assert await store.report("guess") is None


async def test_a_flood_on_one_route_pushes_out_only_its_own_kind(store, redis, keys):
    await store.save("ann", "one", packed("precious"))
    for number in range(TRACES_PER_USER + 20):
        await store.save("ann", "one", packed(f"ping-{number}", name="GET /health"))

    kept = await ids(store, "ann", "one")
    assert len(kept) == TRACES_PER_USER
    assert kept[-2:] == ["ping-21", "precious"]
    assert len(await redis.keys(keys.waterfall("*"))) == TRACES_PER_USER


async def test_every_key_expires(store, redis, keys):
    await store.untold("ann", "one", [await store.save("ann", "one", packed("a", repeats=5))])

    lives = [await redis.ttl(key) for key in await redis.keys(f"{keys.prefix}:*")]
    assert len(lives) == 3
    assert all(0 < seconds <= KEPT_SECONDS for seconds in lives)


async def test_deleting_a_session_leaves_nothing_of_it_and_all_of_another(store, redis, keys):
    own = await store.save("ann", "one", packed("own", repeats=5))
    await store.untold("ann", "one", [own])
    await store.save("ann", "one", packed("both"))
    await store.save("ann", "two", packed("both"))

    await store.delete_session("ann", "one")
    assert await store.report(own.token) is None
    assert (await ids(store, "ann", "one"), await ids(store, "ann", "two")) == ([], ["both"])

    await store.delete_session("ann", "two")
    assert await redis.keys(f"{keys.prefix}:*") == []


async def test_a_new_session_adopts_only_what_was_meant_for_any_session(store):
    await store.save("ann", None, packed("unclaimed"), adoptable=True)
    await store.save("ann", "old", packed("private"))

    assert [trace.key for trace in await store.adopt("ann", "new")] == ["unclaimed"]
    assert await ids(store, "ann", "new") == ["unclaimed"]
    assert await store.adopt("bob", "his") == []


async def test_findings_are_told_once_until_they_change(store):
    async def is_news(trace, session="one"):
        return bool(await store.untold("ann", session, [await store.save("ann", session, trace)]))

    assert not await is_news(packed("a"))
    assert await is_news(packed("a", repeats=5))
    assert not await is_news(packed("a", repeats=5, ms=101))
    assert await is_news(packed("a", repeats=9))
    assert await is_news(packed("a", repeats=9), session="two")


async def test_findings_stay_untold_if_the_teller_dies_before_they_are_in_the_outbox(store):
    async def dying(news, pipe):
        raise SystemError

    traces = [await store.save("ann", "one", packed("a", repeats=5))]
    with pytest.raises(SystemError):
        await store.untold("ann", "one", traces, tell=dying)

    assert await store.untold("ann", "one", traces) == traces


async def test_of_many_that_announce_a_trace_at_once_one_does(store, redis, keys):
    sessions = Sessions(redis, keys)
    session = await sessions.create("ann", [], "http://localhost/")
    traces = [await store.save("ann", session.id, packed("a", repeats=5))]

    await asyncio.gather(*(announce(traces, session, store, sessions) for _ in range(10)))

    [news] = (await sessions.use(session.id, "ann", "poll")).news
    assert "GET /orders" in news
