"""Each exported trace reaches the tab that made its request, with the rules that `tabmate init` writes."""

import time

import pytest

from tabmate_cli.init import init
from tests.support.browsing import EXTENSION, Tab, analysed, export, page
from tests.support.client import Client
from tests.support.rendering import rows
from tests.support.waiting import eventually

KEYS = {name: f"{name}-0123456789abcdef" for name in ("app", "ann", "bob")}


@pytest.fixture
def folder(tmp_path):
    init(tmp_path / "agent", "http://shop.test")
    return tmp_path / "agent"


async def metric(client, name):
    lines = (await client.get("/metrics")).content.decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


async def test_the_rules_point_at_the_gateway_as_the_browser_knows_it(copilot, folder, redis, keys):
    client = await copilot("gateway", agent_dir=folder)
    rules = (await client.get("/manifest.json")).json["onHttpRequest"]
    url = rules[1]["actions"][0]["recordInteraction"]["httpRequest"]["url"]
    before = await redis.keys(f"{keys.prefix}:*")

    filled = url.replace("${origin}", "http://shop.test").replace("${basePath}", "a&b+c/%C3%A9")
    echoed = (await client.get(filled.removeprefix(client.url))).json["tabmate_sighting"]

    assert (echoed["kind"], echoed["origin"], echoed["path"]) == ("page", "http://shop.test", "a&b+c/%C3%A9")
    assert await redis.keys(f"{keys.prefix}:*") == before


@pytest.mark.parametrize("sign_in", [False, True])
async def test_two_testers_hear_of_only_their_own_problems(copilot, folder, redis, keys, sign_in):
    settings = {"api_keys": ",".join(map(":".join, KEYS.items()))} if sign_in else {}
    url = (await copilot("interactions", agent_dir=folder, **settings)).url
    app, *testers = (Client(url, key if sign_in else None) for key in KEYS.values())

    first_page = page("/", queries=7, **{"http.user_agent": "Ann's"})
    ann = await Tab.open(testers[0], origin=EXTENSION, user_agent="Ann's")
    bob = await Tab.open(testers[1], origin=EXTENSION, user_agent="Bob's")
    failures = [page("/returns/new", status=500, **{"http.user_agent": "Ann's"}) for _ in range(4)]
    for _ in failures:
        await ann.sight("/returns/new")
    orders = page("/orders/", queries=9, **{"http.user_agent": "Bob's"})
    await bob.sight("/orders/")
    await export(app, first_page, *failures, orders, page("/cron/sweep", queries=8, **{"http.user_agent": "curl"}))
    await analysed(redis, keys)

    news = [await eventually(tab.send) for tab in (ann, bob)]
    assert [[one.count(part) for part in ("7 times", "**Error", "9 times", "8 times")] for one in news] == [
        [1, 1, 0, 0],
        [0, 0, 1, 0],
    ]
    assert await metric(app, 'tabmate_traces_undelivered_total{reason="no_sighting"}') == 1


async def test_a_trace_waits_for_a_sighting_that_comes_after_it(copilot, folder, redis, keys):
    client = await copilot("interactions", agent_dir=folder)
    idle, tab = [await Tab.open(client, origin=EXTENSION) for _ in range(2)]

    trace = page("/orders/", queries=9, ended=time.time() + 0.1)
    echo = await client.get("/seen?kind=page&origin=http://shop.test&path=orders")
    await export(client, trace)
    await analysed(redis, keys)
    assert await tab.send() == ""
    await tab.send(echo.json)

    assert "9 times" in await eventually(tab.send)
    assert await idle.send() == ""
    assert (await client.get("/problems")).json["problems"][0]["count"] == 1


async def test_a_lone_console_hears_of_every_trace_even_with_the_rules(copilot, folder, redis, keys):
    client = await copilot("interactions", agent_dir=folder)
    await Tab.open(client)  # as by `tabmate ask`
    console = await Tab.open(client, origin=client.url)
    await export(client, page(queries=9, ended=1_700_000_000))
    await analysed(redis, keys)

    assert "9 times" in await console.send()


async def test_questions_are_about_the_page_and_its_calls_and_not_the_latest_poll(
    copilot, folder, redis, keys, provider
):
    client = await copilot("llm-worker", "interactions", agent_dir=folder)
    tab, traces = await Tab.open(client, origin=EXTENSION), []
    requests = [("/old/call", "call", 6), ("/orders/43", "page", 0), ("/api/lines", "call", 9), ("/ping/x", "call", 0)]
    for number, (path, kind, queries) in enumerate(requests):
        await tab.sight(path, kind)
        # Each begins after the one before it, however long it takes.
        traces.append(page(path, queries=queries, ended=time.time() - 0.4 + number * 0.1))
    for _ in range(29):  # the later runs are healthy
        await tab.sight("/api/lines", "call")
        traces.append(page("/api/lines"))
    await export(client, *traces)
    await analysed(redis, keys)

    await tab.ask("Why was this page slow?")
    prompt = provider.requests[-1].text
    for part in ("http://shop.test/orders/43", "GET /orders/43 took", "GET /api/lines took 110.0 ms. N+1"):
        assert part in prompt
    assert "GET /api/lines: 30 requests, 690.0 ms in all" in prompt
    assert "/old/call" not in prompt
    answer = await tab.ask("show slow queries for last trace")
    assert answer.startswith("**GET /orders/43 took")
    assert rows(answer)[1] == ["SELECT * FROM items WHERE order_id = ?", "9", "90.0"]
