"""Exported traces under faults and floods. What is acknowledged is counted once, said once, and keeps its link."""

import asyncio
import re
import signal
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from benchmarks.chaos.cluster import PATIENCE_SECONDS
from benchmarks.chaos.ledger import Episode
from benchmarks.chaos.redis_faults import redis_restarted
from benchmarks.chaos.stage import Stage
from tabmate.runtime.tasks import running
from tabmate.stores.traces.store import TRACES_PER_SCOPE
from tests.support.browsing import analysed, page
from tests.support.trace_builders import encode

_PLACEHOLDER = "f" * 32
_FLOOD_SECONDS = 20
_FLOODING_EXPORTERS = 6


async def analysers_killed(stage: Stage, episode: Episode) -> None:
    episode.excuses = lambda request: request.kind == "trace" and request.outcome == "refused"
    cluster = stage.cluster

    async def kill() -> None:
        for analyser in [process for process, service in cluster.members.items() if service == "interactions"]:
            cluster.retire(analyser, signal.SIGKILL)
            cluster.add("interactions")

    await _one_problem_despite(stage, kill)


async def redis_killed_in_an_analysis(stage: Stage, episode: Episode) -> None:
    await _one_problem_despite(stage, lambda: redis_restarted(stage, episode))


async def _one_problem_despite(stage: Stage, fault: Callable[[], Awaitable[None]]) -> None:
    """Each export is sent twice, as by an exporter that did not hear the reply."""
    route, exports, traces_each = _new_route(), 30, 10

    async def strike_at_work() -> None:
        await _until_analysing(stage)
        await fault()

    async with _sidebar(stage) as (session, heard):
        template = _template(route, traces_each, queries=12, session=session)
        striking = asyncio.create_task(strike_at_work())
        for _ in range(exports):
            body = _with_new_ids(template)
            await _export_until_acknowledged(stage, body)
            await _export_until_acknowledged(stage, body)
            await asyncio.sleep(0.1)
        await striking
        await _all_analysed(stage)

    counts, sent = await _problem_counts(stage, route), exports * traces_each
    stage.ledger.require(counts == [sent], f"{sent} traces with one problem were counted as {counts}.")
    said = "".join(heard).count("**N+1.**")
    stage.ledger.require(said == 1, f"One problem was said {said} times.")


async def exports_past_capacity(stage: Stage, episode: Episode) -> None:
    """Exporters send as fast as they are answered, and back off when they are asked to."""
    route, traces_each, queries = _new_route(), 100, 40
    session = await stage.traffic.gateway().session()
    template = _template(route, traces_each, queries=queries, session=session)
    began, acknowledged, refused, longest_lag = time.monotonic(), 0, 0, 0.0

    async def keep_exporting() -> None:
        nonlocal acknowledged, refused
        while time.monotonic() < began + _FLOOD_SECONDS:
            refusals = await _export_until_acknowledged(stage, _with_new_ids(template))
            refused += refusals
            acknowledged += traces_each

    flood = asyncio.gather(*(keep_exporting() for _ in range(_FLOODING_EXPORTERS)))
    while not flood.done():
        await asyncio.wait([flood], timeout=0.5)
        metrics = (await stage.traffic.gateway().get("/metrics")).content.decode()
        lags = re.findall(r"^tabmate_trace_lag_seconds (\S+)", metrics, re.MULTILINE)
        longest_lag = max([longest_lag, *map(float, lags)])
    await flood
    await _all_analysed(stage)

    rate = acknowledged * (queries + 1) / (time.monotonic() - began)
    print(f"  {rate:,.0f} spans a second were analysed. The lag reached {longest_lag:.1f} s, with {refused} refusals.")
    counts = await _problem_counts(stage, route)
    stage.ledger.require(counts == [acknowledged], f"{acknowledged} traces were acknowledged, and {counts} counted.")
    stage.ledger.timed("The lag of the analysis under a flood of exports", longest_lag, 10)
    news = (await stage.traffic.gateway().post(f"/sessions/{session}/interactions")).json["summary"]
    stage.ledger.require(news.count("**N+1.**") == 1, f"A flood with one problem was said as {news!r}.")
    await _require_live_links(stage, news)


async def problems_flood_a_sidebar(stage: Stage, episode: Episode) -> None:
    """Fourteen new problems a second, and then more traces than are kept."""
    route, problems = _new_route(), 84
    async with _sidebar(stage) as (session, heard):
        for _ in range(problems):
            body = _with_new_ids(_template(route + _new_route(), 1, queries=12, session=session))
            await _export_until_acknowledged(stage, body)
            await asyncio.sleep(1 / 14)
        await _all_analysed(stage)
    for _ in range(2):
        others = _template(_new_route(), TRACES_PER_SCOPE // 2 + 100, queries=0, session=session)
        await _export_until_acknowledged(stage, _with_new_ids(others))
    await _all_analysed(stage)

    news = "".join(heard)
    said, counted = news.count("**N+1.**"), sum(map(int, re.findall(r"And (\d+) more problem", news)))
    stage.ledger.require(said + counted == problems, f"Of {problems} problems {said} were said, {counted} counted.")
    listed = len(await _problem_counts(stage, route))
    stage.ledger.require(listed == problems, f"Of {problems} problems {listed} are listed.")
    await _require_live_links(stage, news)


async def _require_live_links(stage: Stage, news: str) -> None:
    links = re.findall(r"\((\S+/waterfalls/\S+?)\)", news)
    stage.ledger.require(links, f"No link was said in {news!r}.")
    for link in links:
        status = (await stage.traffic.gateway().get(urlsplit(link).path)).status
        stage.ledger.require(status == 200, f"A link that was said answers {status}.")


@asynccontextmanager
async def _sidebar(stage: Stage) -> AsyncIterator[tuple[str, list[str]]]:
    """A session that polls as the extension does, and all that it is told."""
    session, heard = await stage.traffic.gateway().session(), []
    one_poll_at_a_time = asyncio.Lock()

    async def poll() -> None:
        async with one_poll_at_a_time:
            response = await stage.traffic.gateway().post(f"/sessions/{session}/interactions")
            if response.status != 503:
                heard.append(response.json["summary"])

    async def keep_polling() -> None:
        while True:
            await asyncio.sleep(2)
            await asyncio.shield(poll())

    async with running(keep_polling()):
        yield session, heard
    await poll()


def _new_route() -> str:
    """With no digit, which would make it an id."""
    return "/" + re.sub(r"\d", lambda digit: "ghijklmnop"[int(digit[0])], uuid.uuid4().hex[:10])


def _template(route: str, traces: int, *, queries: int, session: str) -> list[bytes]:
    trace = page(route, queries=queries, id=_PLACEHOLDER, **{"session.id": session})
    return [encode(group) for group in trace["resourceSpans"]] * traces


def _with_new_ids(template: list[bytes]) -> bytes:
    groups = (group.replace(_PLACEHOLDER.encode(), uuid.uuid4().hex.encode()) for group in template)
    return b'{"resourceSpans": [%b]}' % b",".join(groups)


async def _export_until_acknowledged(stage: Stage, body: bytes) -> int:
    """Returns how often it was refused."""
    for refusals in range(PATIENCE_SECONDS):
        wait = 1
        with suppress(OSError, EOFError):  # a refusal may close the connection before the body is sent
            response = await stage.traffic.gateway().post("/v1/traces", body)
            if response.status == 200:
                return refusals
            may_retry = response.status in (429, 503) and "retry-after" in response.headers
            stage.ledger.require(may_retry, f"An export got {response.status}: {response.content!r}")
            wait = int(response.headers.get("retry-after", 1))
        await asyncio.sleep(wait)
    raise AssertionError("an export was never acknowledged")


async def _until_analysing(stage: Stage) -> None:
    """A claimed trace is due later than any that is only waiting to go quiet. A claim may last only milliseconds."""
    redis, due = stage.cluster.redis, stage.cluster.keys.due_traces
    give_up = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < give_up:
        now, _ = await redis.time()
        if await redis.zcount(due, (now + 17) * 1000, "+inf"):
            return
        await asyncio.sleep(0.002)
    raise AssertionError("no analysis began")


async def _all_analysed(stage: Stage) -> None:
    await analysed(stage.cluster.redis, stage.cluster.keys, PATIENCE_SECONDS)


async def _problem_counts(stage: Stage, route: str) -> list[int]:
    problems = (await stage.traffic.gateway().get(f"/problems?q=n_plus_one+{route}")).json["problems"]
    return [problem["count"] for problem in problems]
