import json
import re
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from tests.gateway.console.actions import export, otlp
from tests.support.trace_reports import MARKUP, full_of, orders
from tests.support.waiting import eventually


def embedded(page):
    [data] = re.findall(r'<script id="data" type="application/json">(.*?)</script>', page.content.decode(), re.DOTALL)
    return json.loads(data)["report"]


@pytest.mark.parametrize(
    "trace", [full_of(f"{MARKUP} <!-- {{{{data}}}} 日本語"), orders(runs=3000)], ids=["markup", "large"]
)
async def test_the_page_holds_the_whole_report_as_data(copilot, keep, trace):
    client = await copilot("gateway")
    page = await client.get(await keep(await client.session(), trace))
    assert embedded(page) == trace.model_dump(mode="json")
    assert b"<img src=x" not in page.content


async def test_the_page_is_not_kept_or_passed_on_and_loads_only_its_own_files(copilot, keep):
    client = await copilot("gateway")
    page = await client.get(await keep(await client.session(), orders()))
    assert (page.status, page.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert (page.headers["referrer-policy"], page.headers["cache-control"]) == ("no-referrer", "no-store")
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    for asset in re.findall(r'(?:src|href)="(.*?)"', page.content.decode()):
        assert (await client.get(f"/waterfalls/{asset}")).status == 200


async def test_a_waterfall_opens_for_those_who_may_see_its_trace_and_for_others_only_while_shared(copilot):
    names = "ana", "bo", "lead", "app"
    nobody = await copilot(
        "interactions",
        api_keys=",".join(f"{name}:key-of-{name}" for name in names),
        api_key_scopes="ana:chat,app:export",
        maintainers="key-lead",
    )
    ana, bo, lead, app = (replace(nobody, token=f"key-of-{name}") for name in names)

    async def statuses(link, *callers):
        pages = [await caller.get(link.removeprefix(nobody.url)) for caller in callers]
        assert all((b"/orders" in page.content) == (page.status == 200) for page in pages)
        return [page.status for page in pages]

    async def exported():
        return (await lead.get("/traces")).json["traces"]

    session = await ana.session()
    [hers] = (await ana.post(f"/sessions/{session}/traces", otlp("/orders").encode())).json["traces"]
    await export(app, otlp("/orders"))
    [teams] = await eventually(exported)
    assert await statuses(hers["waterfall"], nobody, ana, bo, lead, app) == [401, 200, 404, 404, 403]
    assert await statuses(teams["waterfall"], nobody, ana, bo, lead, app) == [401, 404, 404, 200, 403]

    share = hers["waterfall"].removeprefix(nobody.url) + "/share"
    assert (await ana.get(share)).json == {"url": None}
    first = (await ana.request("PUT", share)).json["url"]
    assert (await ana.request("PUT", share)).json == (await ana.get(share)).json == {"url": first}
    assert await statuses(first, nobody, bo) == [200, 200]
    assert await statuses(hers["waterfall"], nobody, bo) == [401, 404]
    for wrong in (first[:-1], f"{first}%C3%A9%ff", f"{teams['waterfall']}?{urlsplit(first).query}"):
        assert await statuses(wrong, nobody) == [404]

    await ana.delete(share)
    second = (await ana.request("PUT", share)).json["url"]
    assert await statuses(first, nobody) + await statuses(second, nobody) == [404, 200]
    await ana.delete(f"/sessions/{session}")
    assert await statuses(second, nobody) == [404]


async def test_the_link_goes_with_its_session(copilot, keep):
    client = await copilot("gateway")
    path = await keep(session := await client.session(), orders())
    await client.delete(f"/sessions/{session}")
    page = await client.get(path)
    assert page.status == 404
    assert b"This waterfall is gone" in page.content


@pytest.mark.parametrize(
    "path", ["nope", "%00", "%ff", "a" * 5000, "assets", "assets/nope.js", "assets/..", "assets/%00"]
)
async def test_any_other_address_is_not_found(copilot, path):
    assert (await (await copilot("gateway")).get(f"/waterfalls/{path}")).status == 404
