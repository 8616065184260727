"""Without the page script, each exported trace reaches the tab that sighted its request."""

import pytest

from tabmate.stores.sightings import Sightings
from tabmate_cli.init import init
from tests.support.browsing import EXTENSION, Tab, analysed, export, page
from tests.support.waiting import eventually


@pytest.fixture
def folder(tmp_path):
    init(tmp_path / "agent", "http://shop.test")
    return tmp_path / "agent"


async def repeat_sightings(redis, keys):
    """A sighting fits only an export that comes within seconds. With these copies, one fits however late that is."""
    sightings = Sightings(redis, keys)
    for sighting in (await sightings.since(0))[0]:
        for later in range(5, 120, 5):
            await sightings.add(sighting.model_copy(update={"at": sighting.at + later}))


async def test_the_rules_point_at_the_gateway_as_the_browser_knows_it(copilot, folder, redis, keys):
    client = await copilot("gateway", agent_dir=folder)
    rules = (await client.get("/manifest.json")).json["onHttpRequest"]
    url = rules[1]["actions"][0]["recordInteraction"]["httpRequest"]["url"]
    before = await redis.keys(f"{keys.prefix}:*")

    filled = url.replace("${origin}", "http://shop.test").replace("${basePath}", "a&b+c/%C3%A9")
    echoed = (await client.get(filled.removeprefix(client.url))).json["tabmate_sighting"]

    assert (echoed["kind"], echoed["origin"], echoed["path"]) == ("page", "http://shop.test", "a&b+c/%C3%A9")
    assert await redis.keys(f"{keys.prefix}:*") == before


async def test_two_testers_hear_of_only_their_own_problems(copilot, folder, redis, keys):
    client = await copilot("interactions", agent_dir=folder)
    ann = await Tab.open(client, origin=EXTENSION, user_agent="Ann's")
    bob = await Tab.open(client, origin=EXTENSION, user_agent="Bob's")
    await ann.sight("/returns/new", "call")
    await bob.sight("/returns/new", "call")
    await repeat_sightings(redis, keys)
    await export(
        client,
        page("/", queries=7, **{"http.user_agent": "Ann's"}),  # which opened her copilot
        page("/returns/new", status=500, **{"http.user_agent": "Ann's"}),
        page("/returns/old", queries=9, **{"http.user_agent": "Bob's"}),
    )

    async def routes():
        found = [sorted(trace["route"] for trace in await tab.traces()) for tab in (ann, bob)]
        return sum(map(len, found)) == 3 and found

    assert await eventually(routes) == [["GET /", "GET /returns/new"], ["GET /returns/old"]]
    assert "9 times" in await eventually(bob.send)


async def test_a_lone_console_hears_of_every_trace_even_with_the_rules(copilot, folder, redis, keys):
    client = await copilot("interactions", agent_dir=folder)
    await Tab.open(client)  # as by `tabmate ask`
    console = await Tab.open(client, origin=client.url)
    await export(client, page(queries=9, ended=1_700_000_000))
    await analysed(redis, keys)

    assert "9 times" in await console.send()


async def test_a_testers_own_problem_is_not_lost_among_worse_ones_that_reach_the_same_tab(copilot, folder, redis, keys):
    client = await copilot("interactions", agent_dir=folder)
    tab = await Tab.open(client, origin=EXTENSION)
    others = [page(f"/jobs/{name}", queries=20, **{"session.id": tab.session, "tabmate.whole": 21}) for name in "abcd"]

    await tab.sight("/returns/new", "call")
    await repeat_sightings(redis, keys)
    await export(client, *others, page("/returns/new", queries=7, **{"tabmate.whole": 8}))
    await analysed(redis, keys)

    assert "7 times" in await tab.send()
