"""The team's view: problems, traces, routes and sessions, and who sees which."""

from urllib.parse import urlsplit

import pytest

from tabmate.problems.life import MOST_LINKED
from tests.support.browsing import Tab, analysed, export, page
from tests.support.client import Client
from tests.support.rendering import links

KEYS = {name: f"{name}-0123456789abcdef" for name in ("app", "ann", "bob", "lead")}


@pytest.fixture
async def client(copilot):
    return await copilot("interactions")


@pytest.fixture
async def team(copilot):
    """The exporter, two testers and a maintainer."""
    url = (await copilot("interactions", api_keys=",".join(map(":".join, KEYS.items())), maintainers="key-lead")).url
    return [Client(url, key) for key in KEYS.values()]


async def problems(client, query=""):
    return (await client.get(f"/problems{query}")).json["problems"]


async def traces(client, query=""):
    return (await client.get(f"/traces{query}")).json["traces"]


async def opens(client, link):
    return (await client.get(urlsplit(link).path)).status == 200


async def set_status(client, problem, status):
    return await client.request("PATCH", f"/problems/{problem['id']}", {"status": status})


async def test_findings_with_one_cause_are_one_problem_and_the_costliest_comes_first(client):
    tab, twice = await Tab.open(client), page("/orders/3", route="/orders/{id}", queries=30)
    for trace in [page("/stock", queries=40), page("/orders/1", route="/orders/{id}", queries=20), twice, twice]:
        await tab.send(trace)

    orders, stock = await problems(client)
    assert (orders["kind"], orders["service"], orders["route"]) == ("n_plus_one", "shop", "GET /orders/{id}")
    assert (orders["count"], orders["status"], orders["trend"][-1], stock["count"]) == (2, "open", 2, 1)
    assert orders["saving_ms"] == pytest.approx(2 * orders["mean_saving_ms"], abs=0.01)
    assert orders["first_seen"] < orders["last_seen"]
    assert await problems(client, "?q=STOCK+n%2B1") == [stock]
    assert await problems(client, "?status=fixed") == []
    assert (await client.get("/problems?status=closed")).status == 400

    in_full = (await client.get(f"/problems/{orders['id']}")).json
    assert in_full["advice"]
    assert [await opens(client, example["waterfall"]) for example in in_full["examples"]] == [True, True]


async def test_the_bug_report_says_what_where_and_how_often_with_the_apps_text_as_code(client):
    tab = await Tab.open(client)
    for _ in range(2):
        await tab.send(page("/@ann/`x`", queries=12))
    [problem] = await problems(client)

    response = await client.get(f"/problems/{problem['id']}/report")

    report = response.content.decode()
    assert response.headers["content-type"].startswith("text/markdown")
    assert report.startswith("# N+1 in `` GET /@ann/`x` ``")
    for part in ("```sql\nSELECT * FROM items WHERE order_id = ?\n```", "12 times", "Seen in 2 requests", "140 ms"):
        assert part in report
    assert links(report)[0] == f"{client.url}/#/problems/{problem['id']}"
    assert await opens(client, links(report)[1])


async def test_a_bug_reports_waterfalls_are_kept_for_as_long_as_its_problem(client, redis, keys):
    tab, pasted = await Tab.open(client), set()
    for _ in range(MOST_LINKED + 4):
        await tab.send(page(queries=12))
        [problem] = await problems(client)
        _, *waterfalls = links((await client.get(f"/problems/{problem['id']}/report")).content.decode())
        assert waterfalls
        pasted.update(waterfalls)

    async def lasts_a_month(link):
        return await redis.ttl(keys.waterfall(link.rpartition("/")[2])) > 29 * 24 * 3600

    assert [await lasts_a_month(link) for link in pasted] == [True] * MOST_LINKED
    # The one after those was an example for a while, and no report links to it.
    assert not await lasts_a_month((await traces(client))[2]["waterfall"])


async def test_an_example_is_analysed_and_listed_but_counted_in_no_problem_or_route(client):
    uploaded = await client.post(f"/sessions/{await client.session()}/traces?example=true", page(queries=12))

    assert "N+1" in uploaded.json["summary"]
    assert [(trace["example"], trace["kinds"]) for trace in await traces(client)] == [(True, ["n_plus_one"])]
    assert (await problems(client), (await client.get("/routes")).json["routes"]) == ([], [])
    assert await traces(client, "?service=shop&route=GET+/orders") == []


async def test_traces_are_found_by_their_status_their_id_and_their_exact_route(client):
    tab = await Tab.open(client)
    for trace in (page("/a", id="abc404" + "0" * 26), page("/a/b", status=404), page("/c", status=500)):
        await tab.send(trace)

    async def found(query):
        return [(trace["route"], trace["http_status"]) for trace in await traces(client, query)]

    assert await found("?q=404") == [("GET /a/b", 404)]
    assert await found("?q=Failed") == [("GET /c", 500)]
    assert await found("?q=abc404000") == await found("?service=shop&route=GET+/a") == [("GET /a", 200)]
    assert await found("?service=other&route=GET+/a") == []


async def test_traces_are_paged_and_searched_and_routes_have_their_figures(client):
    tab = await Tab.open(client)
    for trace in [page("/stock", status=500), *(page(queries=count) for count in (1, 2, 3, 4))]:
        await tab.send(trace)

    first = (await client.get("/traces?limit=3")).json
    second = (await client.get(f"/traces?limit=3&cursor={first['next']}")).json
    assert [trace["request_ms"] for trace in first["traces"] + second["traces"]] == [60, 50, 40, 30, 20]
    assert len(await traces(client, "?q=&limit=")) == 5
    assert (await client.get("/traces?limit=0")).status == 400
    assert (first["total"], second["next"]) == (5, None)
    assert [(trace["name"], trace["failed"]) for trace in await traces(client, "?q=error")] == [("GET /stock", True)]
    assert (await client.get("/routes")).json["routes"] == [
        {"service": "shop", "route": "GET /orders", "count": 4, "errors": 0, "p50_ms": 40, "p95_ms": 60},
        {"service": "shop", "route": "GET /stock", "count": 1, "errors": 1, "p50_ms": 20, "p95_ms": 20},
    ]


async def test_two_traces_are_compared_while_both_exist(client):
    tab = await Tab.open(client)
    for queries in (12, 1):
        await tab.send(page(queries=queries))
    after, before = (trace["id"] for trace in await traces(client))
    address = f"/traces/{after}/comparison?before={before}"
    compared = (await client.get(address)).json
    assert (compared["other_work"], [one["change"] for one in compared["findings"]]) == (None, ["gone"])
    await client.delete(f"/traces/{before}")
    assert (await client.get(address)).status == 404


async def test_deleting_a_session_or_a_trace_ends_its_links_though_the_file_was_dropped_twice(client):
    one, other, file = await Tab.open(client), await Tab.open(client), page(queries=12)
    [first_link], [second_link] = links(await one.send(file)), links(await other.send(file))
    [listed] = await traces(client)

    await client.delete(f"/sessions/{one.session}")
    assert (await opens(client, first_link), await opens(client, second_link)) == (False, True)

    assert (await client.delete(f"/traces/{listed['id']}")).status == 200
    assert (await opens(client, second_link), await traces(client)) == (False, [])
    assert (await client.delete(f"/traces/{listed['id']}")).status == 404
    [problem] = await problems(client)
    assert (problem["count"], (await client.get(f"/problems/{problem['id']}")).json["examples"]) == (1, [])


async def test_a_maintainer_sees_all_exports_and_others_what_they_met_or_sent_for_nobody(team, redis, keys):
    app, ann, bob, lead = team
    anns, bobs = await Tab.open(ann), await Tab.open(bob)
    await anns.send(page("/private", queries=9))
    await (await Tab.open(lead)).send(page("/own", queries=9))
    await export(app, *(page(queries=9, **{"session.id": tab.session}) for tab in (anns, anns, bobs)))
    await export(app, page("/nobodys", status=500))
    await analysed(redis, keys)

    async def counts(user):
        of_problems = {problem["route"]: problem["count"] for problem in await problems(user)}
        assert of_problems == {one["route"]: one["count"] for one in (await user.get("/routes")).json["routes"]}
        assert len(await traces(user)) == sum(of_problems.values())
        return of_problems

    assert await counts(ann) == {"GET /orders": 2, "GET /private": 1}
    assert await counts(bob) == {"GET /orders": 1}
    assert await counts(lead) == {"GET /orders": 3, "GET /nobodys": 1, "GET /own": 1}
    assert await counts(app) == {"GET /nobodys": 1}

    [link] = links(await bobs.send())
    await bob.delete(f"/traces/{(await traces(bob))[0]['id']}")
    assert (await opens(bob, link), await traces(bob)) == (False, [])
    assert [await opens(lead, trace["waterfall"]) for trace in await traces(lead)] == [True] * 5


async def test_a_user_mutes_for_themselves_and_a_maintainer_for_everyone(team, redis, keys):
    app, ann, bob, lead = team
    await export(app, *(page(queries=9, **{"enduser.id": name}) for name in ("ann", "bob")))
    await analysed(redis, keys)
    [problem] = await problems(lead)

    async def is_told_of_it():
        return [bool(await (await Tab.open(user)).send(page(queries=9))) for user in (ann, bob)]

    await redis.delete(keys.exports("unclaimed"))
    muted = (await set_status(ann, problem, "muted")).json
    assert (muted["status"], muted["muted_for"]) == ("muted", "you")
    assert ((await problems(lead))[0]["status"], await is_told_of_it()) == ("open", [False, True])

    for _ in range(2):
        await set_status(lead, problem, "muted")
    assert [(await problems(user))[0]["muted_for"] for user in (ann, bob, lead)] == ["everyone"] * 3
    assert ((await set_status(bob, problem, "open")).status, await is_told_of_it()) == (403, [False, False])

    await set_status(lead, problem, "open")
    await set_status(ann, problem, "open")
    assert await is_told_of_it() == [True, True]
    assert (await set_status(ann, problem, "closed")).status == 400

    marked = (await set_status(lead, problem, "fixed")).json
    assert (marked["status"], marked["fix"]["by"], marked["waiting_for"]) == ("fixed", "lead", None)
    assert (await bob.get(f"/problems/{problem['id']}")).json["fix"]["by"] == "lead"
    assert "Marked fixed" in (await lead.get(f"/problems/{problem['id']}/report")).content.decode()
    await export(app, page(queries=9))
    await analysed(redis, keys)

    async def history(user):
        changes = (await user.get(f"/problems/{problem['id']}")).json["history"]
        return [" ".join(filter(None, (one["event"], one["by"], one["audience"]))) for one in changes]

    of_the_team = ["muted lead everyone", "unmuted lead everyone"]
    assert await history(lead) == ["found", *of_the_team, "fixed lead", "reopened"]
    assert await history(ann) == ["found", "muted ann you", *of_the_team, "unmuted ann you"]


async def test_sessions_are_listed_newest_first_with_a_title_and_keep_what_they_were_told(copilot):
    client = await copilot("llm-worker", "interactions")
    older, newer = await Tab.open(client), await Tab.open(client)
    await older.ask("Why is\nthe list slow?")
    told = await older.send(page(queries=9))

    listed = (await client.get("/sessions")).json["sessions"]
    assert [(one["id"], one["title"], one["turns"]) for one in listed] == [
        (newer.session, "", 0),
        (older.session, "Why is the list slow?", 1),
    ]
    assert [notice["content"] for notice in (await client.get(f"/sessions/{older.session}")).json["notices"]] == [told]


async def test_a_trace_that_a_maintainer_uploads_and_the_app_exports_counts_once_in_either_order(team, redis, keys):
    app, _, _, lead = team
    tab = await Tab.open(lead)
    exported_first, uploaded_first, only_uploaded = (page(status=500) for _ in range(3))

    await tab.send(uploaded_first)
    await export(app, exported_first, uploaded_first)
    await analysed(redis, keys)
    await tab.send(exported_first)
    await tab.send(only_uploaded)

    [problem], [route] = await problems(lead), (await lead.get("/routes")).json["routes"]
    assert (problem["count"], sum(problem["trend"]), route["count"], route["errors"]) == (3, 3, 3, 3)
    assert len(await traces(lead)) == 3
    assert len((await lead.get(f"/problems/{problem['id']}")).json["examples"]) == 3
