"""What becomes of analysed traces: counted once, said once, fixed, reopened, and kept within bounds."""

import asyncio
import time
import uuid
from dataclasses import replace

import pytest

from tabmate.analysis.page.reporting import report_action
from tabmate.analysis.thresholds import Thresholds
from tabmate.problems.problem import Problem
from tabmate.recorder import Recorder, TraceBatch
from tabmate.stores.problems import PROBLEMS_PER_SCOPE, ProblemStore
from tabmate.stores.scopes import SCOPE_SECONDS, Viewer
from tabmate.stores.sessions import Sessions
from tabmate.stores.sessions.notices import MAX_UNREAD
from tabmate.stores.traces.entries import AnalysedTrace, TraceEntry, pack_report
from tabmate.stores.traces.store import TRACES_PER_SCOPE, TraceStore
from tabmate_interactions.packing import pack_interaction
from tests.support.browsing import page
from tests.support.page_reports import action, call, frame, thrown
from tests.support.rendering import links, words
from tests.support.trace_builders import encode

BASE_URL = "http://localhost/"
LOCAL = Viewer("local", is_maintainer=True)


def run(*args, **kwargs):
    [trace] = pack_interaction(encode(page(*args, **kwargs)), Thresholds(), [], True).traces
    return replace(trace, entry=trace.entry.model_copy(update={"origin": "export"}))


def again(trace, problem=None):
    """Another run like it, at no cost in analysis. It may be made to show another problem."""
    entry, summary = trace.entry.model_copy(update={"id": uuid.uuid4().hex}), trace.summary
    if problem:
        entry.problems = [problem]
        summary = summary.model_copy(update={"findings": [summary.findings[0].model_copy(update={"problem": problem})]})
    return replace(trace, entry=entry, summary=summary)


def acted(*served, **parts):
    """A click in a page, whose requests were served by these traces."""
    asked = [call("/orders", served={"trace": one.summary.trace_id, "span": "1" * 16}) for one in served]
    by_id = {one.summary.trace_id: one.summary for one in served}
    summary, packed = pack_report(report_action("shop", action(requests=asked, **parts), Thresholds(), by_id))
    return AnalysedTrace(TraceEntry.of(summary, summary.trace_id, "export"), summary, None, packed)


class Sidebar:
    def __init__(self, redis, keys, session):
        self.recorder, self.sessions, self.session = Recorder(redis, keys), Sessions(redis, keys), session

    async def export(self, *traces):
        await self.recorder.record(TraceBatch.exported(traces, "local", self.session.user, self.session))

    async def poll(self):
        return "\n\n".join((await self.sessions.use(self.session.id, self.session.user, "poll")).news)

    async def hears(self, *traces):
        await self.export(*traces)
        return words(await self.poll())


@pytest.fixture
def open_sidebar(redis, keys):
    async def open_one():
        return Sidebar(redis, keys, await Sessions(redis, keys).create("local", [], BASE_URL))

    return open_one


@pytest.fixture
async def sidebar(open_sidebar):
    return await open_sidebar()


@pytest.fixture
def problems(redis, keys):
    return lambda: ProblemStore(redis, keys).visible(LOCAL)


@pytest.fixture
def store(redis, keys):
    return TraceStore(redis, keys)


async def test_a_pages_problem_is_said_once_on_any_page_and_fixed_on_any_that_showed_it(sidebar, problems):
    error, cart = {"errors": [thrown(frame("total", 41))]}, {"page": "/cart", "route": "/cart"}
    assert "/static/app.js:41 in total" in await sidebar.hears(acted(**error))
    assert await sidebar.hears(acted(**error, **cart)) == ""
    edited = [acted(**cart, scripts={"/static/app.js": "a2"}) for _ in range(3)]
    assert "It had shown 2 times, and no longer does (3 clean runs)." in await sidebar.hears(*edited)
    assert [problem.status for problem in await problems()] == ["fixed"]


async def test_the_page_adds_steps_to_the_servers_problem_and_does_not_count_it_again(sidebar, problems):
    served = run(queries=10)
    assert "10 times" in await sidebar.hears(served)
    assert await sidebar.hears(acted(served, steps=[{"kind": "click", "label": "Save"}])) == ""
    [problem] = await problems()
    assert (problem.count, problem.route, *map(str, problem.steps)) == (1, "GET /orders", 'Click "Save"')


async def test_a_problem_is_said_once_and_again_only_when_it_is_much_worse(sidebar):
    assert "10 times" in await sidebar.hears(run(queries=10))
    assert await sidebar.hears(run(queries=10), run(queries=20)) == ""
    assert "much worse" in await sidebar.hears(run(queries=60))
    assert await sidebar.hears(run(queries=70)) == ""


async def test_of_many_workers_that_record_a_trace_at_once_one_counts_and_says_it(sidebar, redis, keys, problems):
    trace = run(queries=10)
    workers = [Sidebar(redis, keys, sidebar.session) for _ in range(8)]

    await asyncio.gather(*(worker.export(trace, again(trace)) for worker in workers))

    assert (await sidebar.poll()).count("N+1") == 1
    assert [problem.count for problem in await problems()] == [9]


async def test_three_clean_runs_fix_a_problem_and_its_return_reopens_it(sidebar, open_sidebar, problems):
    colleague, bystander, old = await open_sidebar(), await open_sidebar(), run(queries=48)
    await colleague.hears(run(queries=48))
    await sidebar.hears(old)
    clean = run()

    assert await sidebar.hears(clean, clean, run()) == ""
    fixed = await sidebar.hears(run())
    assert fixed.startswith("Fixed: N+1 in GET /orders. It took 500 ms before, and takes 20 ms now (3 clean runs).")
    assert (words(await colleague.poll()), await bystander.poll()) == (fixed, "")
    assert await sidebar.hears(run(), old) == ""
    assert [problem.status for problem in await problems()] == ["fixed"]

    assert "This was fixed, and is back." in await sidebar.hears(run(queries=48))
    [problem] = await problems()
    assert (problem.status, problem.count) == ("open", 3)
    assert [change.event for change in problem.history] == ["found", "fixed", "reopened"]


@pytest.mark.parametrize(
    "no_proof",
    [
        {"path": "/stock"},
        {"path": "/orders/13", "route": "/orders/{id}", "service.version": "1"},
        {"path": "/orders/13", "route": "/orders/{id}", "status": 302},
        {"path": "/orders/13", "route": "/orders/{id}", "status": 404},
        {"path": "/orders/13", "route": "/orders/{id}", "status": 500},
        {"path": "/orders/13", "route": "/orders/{id}", "queries": 3},
    ],
)
async def test_a_run_that_did_not_do_the_same_work_fixes_nothing(sidebar, problems, no_proof):
    await sidebar.export(run("/orders/13", route="/orders/{id}", queries=48))
    await sidebar.export(*(run(**no_proof) for _ in range(5)))

    assert {problem.status for problem in await problems()} == {"open"}


async def test_an_error_that_comes_and_goes_is_not_called_fixed(sidebar):
    started = {"ended": time.time()}
    failure, success = run(status=500, **started), run(**started, **{"service.version": "1"})
    news = [await sidebar.hears(again(failure if number % 5 == 0 else success)) for number in range(50)]

    assert [one.split()[0] for one in news if one] == ["GET"]
    assert await sidebar.hears(*(run() for _ in range(5))) == ""


async def test_late_spans_take_back_a_finding_that_they_explain_away(sidebar, problems):
    partial = run(queries=10, id="a" * 32)
    whole = run(id="a" * 32)
    whole.entry.span_count = 50
    await sidebar.export(partial)
    await sidebar.export(whole)
    await sidebar.export(partial)

    assert await problems() == []


async def test_what_there_is_no_room_to_say_is_counted_in_a_line_that_links_to_it(sidebar):
    trace = run(queries=10)
    await sidebar.export(*(again(trace, f"many-{number}") for number in range(10)))
    for number in range(MAX_UNREAD + 20):
        await sidebar.export(again(trace, f"one-{number}"))

    news = await sidebar.poll()

    assert news.count("N+1") == 3 + MAX_UNREAD - 1
    assert ("And 7 more problems." in news, "And 21 more problems." in news) == (True, True)
    assert links(news)[-1] == f"{BASE_URL}#/problems"
    assert await sidebar.hears(again(trace, "one-20")) == ""


async def test_a_flood_pushes_out_neither_a_link_that_was_said_nor_an_example_nor_a_rare_route(
    sidebar, store, problems
):
    loop, failure, rare, ping = run(queries=10), run("/returns", status=500), run("/rare"), run("/health")
    await sidebar.export(loop, failure, rare)
    said = links(await sidebar.poll())
    for _ in range(3):
        await sidebar.export(*(again(trace) for trace in (loop, ping) for _ in range(200)))

    visible = await store.visible(LOCAL)
    assert len(visible) <= TRACES_PER_SCOPE + 5
    assert {"GET /rare", "GET /returns"} <= {trace.entry.name for trace in visible}
    assert [bool(await store.report(link.rpartition("/")[2])) for link in said] == [True, True]
    for problem in await problems():
        assert len(await store.among(["local"], [one.record for one in problem.examples])) == min(problem.count, 3)


async def test_past_the_bound_one_off_problems_push_out_only_one_offs(sidebar, problems):
    trace = replace(run(queries=10), report=b"")
    await sidebar.export(*(again(trace, "frequent") for _ in range(5)))
    for batch in range(3):
        one_offs = [again(trace, f"{batch}-{number}") for number in range(400)]
        for one in one_offs:
            one.summary.route = f"GET /{one.entry.problems[0]}"
        await sidebar.export(*one_offs)

    kept = await problems()
    assert (len(kept), kept[0].id) == (PROBLEMS_PER_SCOPE, "frequent")


async def test_every_key_expires_and_examples_outlive_healthy_traces(sidebar, store, redis, keys):
    await sidebar.export(run(queries=10), run("/health"))

    lives = {trace.entry.name: await redis.ttl(keys.waterfall(trace.token)) for trace in await store.visible(LOCAL)}
    assert lives == {"GET /orders": pytest.approx(SCOPE_SECONDS, abs=60), "GET /health": pytest.approx(86400, abs=60)}
    assert all([0 < await redis.ttl(key) <= SCOPE_SECONDS for key in await redis.keys(f"{keys.prefix}:*")])


async def test_deleting_a_session_ends_the_links_of_its_exports_and_the_team_keeps_them(sidebar, store):
    await sidebar.export(run(queries=10))
    [link] = links(await sidebar.poll())

    await store.delete_session("local", sidebar.session.id)

    [kept] = await store.visible(LOCAL)
    assert (await store.report(link.rpartition("/")[2]), await store.of_session("local", sidebar.session.id)) == (
        None,
        [],
    )
    assert (await store.report(kept.token)).name == "GET /orders"


@pytest.mark.parametrize("is_of_last_release", [True, False])
async def test_only_a_mute_of_release_0_2_0_passes_to_a_problem_whose_id_has_changed(
    sidebar, redis, keys, is_of_last_release
):
    today = run("/orders", queries=20)
    await sidebar.hears(again(today, "earlier"))
    store = ProblemStore(redis, keys)
    if is_of_last_release:
        async for key in redis.scan_iter("*problem:earlier"):
            stored = Problem.model_validate_json(await redis.get(key))
            await redis.set(key, stored.model_copy(update={"version": 1, "fault": None}).model_dump_json())
    await store.mute(LOCAL, "earlier")

    assert ("N+1" in await sidebar.hears(today)) is not is_of_last_release
    [id] = today.entry.problems
    assert (await store.get(LOCAL, id)).muted is is_of_last_release
    await store.unmute(LOCAL, id)
    assert not (await store.get(LOCAL, id)).muted
