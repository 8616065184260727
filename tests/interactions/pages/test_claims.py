"""A page names its traces, and each reaches the tab that claimed it. With sign-in, nobody gets another's."""

import copy
import time
from functools import partial

import pytest

from tabmate.analysis.formats.page_report import Uncaught
from tabmate.recorder.late import CLAIM_SECONDS
from tabmate.runtime.users import LOCAL_USER
from tabmate.stores.sessions import Sessions
from tests.gateway.test_coding_agents import connect, outside_the_data, use
from tests.support.browsing import EXTENSION, Tab, analysed, export, page, report, served
from tests.support.client import Client
from tests.support.page_reports import action, call, frame
from tests.support.reading import show
from tests.support.rendering import rows
from tests.support.waiting import eventually

KEYS = {name: f"{name}-0123456789abcdef" for name in ("app", "ann", "mal", "boss")}
SIGN_IN = {"api_keys": ",".join(map(":".join, KEYS.items())), "maintainers": "key-boss"}
MARK = {"tabmate.page.claims": "true"}


def whole(path, queries=0, **more):
    """As the probe sends it, so that it is analysed at once."""
    return page(path, queries=queries, **{"tabmate.whole": 1 + (queries or 1)} | more)


def failing(label, *traces):
    error = Uncaught(start=5, type="TypeError", message=f"{label} is undefined", stack=[frame(label)])
    requests = [call("/api/lines", duration=200, served=served(trace)) for trace in traces]
    return action(label=label, errors=[error], requests=requests, steps=[{"kind": "click", "label": label}])


async def names(tab, at_least):
    async def listed():
        traces = await tab.traces()
        return len(traces) >= at_least and sorted(trace["name"] for trace in traces)

    return await eventually(listed)


async def test_two_tabs_on_one_page_each_get_their_own_and_the_latest_gets_the_rest_in_time(copilot):
    client = await copilot("interactions")
    ann = await Tab.open(client, origin=EXTENSION)
    anns, bobs, nobodys = (whole(f"/{name}", 9, **MARK) for name in ("anns", "bobs", "nobodys"))
    await ann.claim(anns)
    bob = await Tab.open(client, origin=EXTENSION)
    await bob.claim(anns, bobs)  # the first as from a cache
    exported = time.time()
    await export(client, anns, bobs, nobodys)

    assert await names(bob, 2) == ["GET /bobs", "GET /nobodys"]
    assert time.time() >= exported + CLAIM_SECONDS
    assert await names(ann, 1) == ["GET /anns"]
    assert "/anns" in await eventually(ann.send)
    assert {problem["count"] for problem in (await client.get("/problems")).json["problems"]} == {1}


async def test_an_idle_page_that_repeats_its_view_does_not_become_the_latest_session(copilot, redis, keys):
    client = await copilot("gateway")
    idle, busy = await Tab.open(client), await Tab.open(client)
    sessions = Sessions(redis, keys)

    await show(client, idle.session, "Orders")
    assert (await sessions.latest(LOCAL_USER)).id == busy.session
    await idle.claim(whole("/orders"))
    assert (await sessions.latest(LOCAL_USER)).id == idle.session


async def test_with_sign_in_nobody_gets_anothers_trace_by_claiming_it(copilot, redis, keys):
    url = (await copilot("interactions", **SIGN_IN)).url
    app, *testers, boss = (Client(url, key) for key in KEYS.values())
    ann, mal = [await Tab.open(one, origin=EXTENSION, user_agent=f"{one.token[:3]}'s") for one in testers]
    anns, unsighted, extended = whole("/anns", 9), whole("/unsighted", 9), whole("/extended", 9, ended=time.time() - 9)
    named = whole("/named", 9, **{"enduser.id": "ann"})
    cached = whole("/cached", 9, **{"tabmate.page.claims": "shared", "http.user_agent": "ann's"})
    click = failing("customers", unsighted)
    await ann.claim(anns)
    await export(app, anns, unsighted, extended, named, cached)
    await app.post("/_tabmate/page", report(click))
    await analysed(redis, keys)

    async def ids_in_the_console():
        traces = (await boss.get("/traces")).json["traces"]
        return len(traces) == 6 and [trace["trace_id"] for trace in traces]

    guesses = [{"trace": id, "span": "1" * 16, "kind": "page"} for id in await eventually(ids_in_the_console)]
    guesses += [{"trace": guess["trace"], "kind": "action"} for guess in guesses]
    await mal.relay({"tabmate_page": 1, "traces": guesses})
    await mal.claim(anns, named, cached)
    await mal.sight("/unsighted")
    # Her request with that trace's id in its `traceparent` is told a span's id of its own.
    added = copy.deepcopy(whole("/added", id=served(extended)["trace"], **{"enduser.id": "mal"}))
    root, *_ = spans = added["resourceSpans"][0]["scopeSpans"][0]["spans"]
    root.update(spanId="2" * 16, parentSpanId="3" * 16)
    del spans[1:]
    await mal.claim(added)
    await export(app, added)
    await analysed(redis, keys)
    own = whole("/own")
    await export(app, own)
    await analysed(redis, keys)
    await mal.claim(own)
    await mal.relay(report(failing("mine", anns, named, unsighted, own)))

    assert await names(mal, 2) == ['Click "mine" on /orders/17', "GET /own"]
    seen = (await mal.client.get("/traces")).json["traces"]
    [hers] = [trace["waterfall"].removeprefix(url) for trace in seen if trace["kinds"]]

    async def joined():
        return [one["name"] for one in (await mal.client.get(f"{hers}/data")).json["report"]["served"]]

    assert (len(seen), await eventually(joined)) == (2, ["GET /own"])
    assert await names(ann, 2) == ["GET /anns", "GET /named"]
    for problem in (await ann.client.get("/problems")).json["problems"]:
        assert (await ann.client.get(f"/problems/{problem['id']}")).json["steps"] == []


async def test_with_sign_in_a_click_that_is_claimed_late_arrives_without_the_request_of_another(copilot, redis, keys):
    url = (await copilot("interactions", **SIGN_IN)).url
    app, ann, _, boss = (Client(url, key) for key in KEYS.values())
    tab = await Tab.open(ann, origin=EXTENSION)
    cached = whole("/cached", 9, **{"tabmate.page.claims": "shared", "http.user_agent": "another's"})
    click = failing("customers", cached)
    await export(app, cached)
    await analysed(redis, keys)
    await app.post("/_tabmate/page", report(click))

    async def the_team_has_both():
        return len((await boss.get("/traces")).json["traces"]) == 2

    await eventually(the_team_has_both)
    await tab.claim(cached)
    await tab.claim_action(click)

    assert "customers is undefined" in await eventually(tab.send)
    [hers] = await tab.traces()
    assert (await ann.get(f"{hers['waterfall'].removeprefix(url)}/data")).json["report"]["served"] == []


@pytest.mark.parametrize("settings", [{}, SIGN_IN])
async def test_a_click_and_its_requests_are_one_waterfall_and_give_the_steps(copilot, redis, keys, settings):
    url = (await copilot("interactions", **settings)).url
    app, tester = (Client(url, KEYS[name] if settings else None) for name in ("app", "ann"))
    tab = await Tab.open(tester, origin=EXTENSION)
    before, after = whole("/before", 9, **MARK), whole("/after", 12, **MARK)
    steps = [{"kind": "page", "label": "/orders?q="}, {"kind": "click", "label": "<b>Save</b> ``` @ann"}]
    requests = [call("/api/lines", duration=200, served=served(after))]
    click, idle = action(requests=requests, redirects=[served(before)], steps=steps), action(label="Close")

    await tab.claim(before, after, kind="call")
    await export(app, before)
    await analysed(redis, keys)
    for one in (idle, click):
        assert (await app.post("/_tabmate/page", report(one, is_injected=True))).status == 202
        await tab.claim_action(one)
    await names(tab, 2)
    await export(app, after)
    assert await names(tab, 3) == ['Click "Save" on /orders/17', "GET /after", "GET /before"]

    async def both_halves(link):
        shown = (await tester.get(f"{link.removeprefix(url)}/data")).json["report"]
        return len(shown["served"]) == 2 and shown

    for trace in await tab.traces():
        shown = await eventually(partial(both_halves, trace["waterfall"]))
        assert shown["name"] == 'Click "Save" on /orders/17'
        assert [row["depth"] for row in shown["spans"] if row["statement"]] == [3] * 21
    [listed] = (await tester.get("/traces?q=Save+N%2B1")).json["traces"]
    assert (listed["http_status"], listed["kinds"], listed["served_kinds"]) == (200, [], ["n_plus_one"])
    problems = (await tester.get("/problems")).json["problems"]
    assert [problem["count"] for problem in problems] == [1, 1]
    for problem in problems:
        said = ["Open /orders", 'Click "<b>Save</b> ``` @ann"']
        assert (await tester.get(f"/problems/{problem['id']}")).json["steps"] == said
        bug_report = (await tester.get(f"/problems/{problem['id']}/report")).content.decode()
        assert f"## Steps to reproduce\n\n````text\n1. {said[0]}\n2. {said[1]}\n````" in bug_report
    async with connect(tester) as agent:
        answer = await use(agent, "get_problem", id=problems[0]["id"])
    assert (f"2. {said[1]}" in answer, "@ann" in outside_the_data(answer)) == (True, False)


async def test_questions_are_about_the_page_and_its_calls_and_not_the_latest_poll(copilot, redis, keys, provider):
    client = await copilot("llm-worker", "interactions")
    tab, began = await Tab.open(client, origin=EXTENSION), time.time() - 60
    requests = [("/old/call", "call", 6), ("/orders/43", "page", 0), ("/api/lines", "call", 9), ("/ping/x", "call", 0)]
    requests += [("/api/lines", "call", 0)] * 29 + [("/logo.png", "other", 0)]
    traces = [whole(path, queries, ended=began + at) for at, (path, _, queries) in enumerate(requests)]
    claims = [served(trace) | {"kind": kind} for trace, (_, kind, _) in zip(traces, requests, strict=True)]
    await tab.relay({"tabmate_page": 1, "traces": claims})
    await tab.sight("/orders/43")
    await export(client, *traces)
    await analysed(redis, keys)
    for one in (action(label="More", requests=[call("/api/lines")]), failing("total")):
        await tab.claim_action(one)
        await client.post("/_tabmate/page", report(one))
    await names(tab, len(traces) + 2)

    await tab.ask("Why was this page slow?")
    prompt = provider.requests[-1].text
    for part in ("http://shop.test/orders/43", "GET /orders/43 took", "GET /api/lines took 110.0 ms. N+1"):
        assert part in prompt
    assert "GET /api/lines: 30 requests, 690.0 ms in all" in prompt
    assert 'Click "total" on /orders/17 took' in prompt
    assert not any(part in prompt for part in ("/logo.png", 'Click "More"', "GET /old/call took"))
    answer = await tab.ask("show slow queries for last trace")
    assert answer.startswith("**GET /orders/43 took")
    assert rows(answer)[1] == ["SELECT * FROM items WHERE order_id = ?", "9", "90.0"]


async def test_a_healthy_click_without_requests_proves_a_fix_and_is_not_listed(copilot):
    client = await copilot("interactions")
    tab = await Tab.open(client)
    await client.post("/_tabmate/page", report(failing("Save")))
    assert "Save is undefined" in await eventually(tab.send)

    for _ in range(3):
        await client.post("/_tabmate/page", report(action(scripts={"/static/app.js": "a2"})))

    assert "Fixed" in await eventually(tab.send)
    assert len((await client.get("/traces")).json["traces"]) == 1
