import json
import re

import pytest

from tests.support.trace_reports import MARKUP, full_of, orders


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


async def test_the_link_needs_no_sign_in_and_is_not_passed_on(copilot, keep):
    path = await keep(await (await copilot("gateway")).session(), orders())
    client = await copilot("gateway", api_keys="ann:" + "k" * 32)
    assert (await client.post("/sessions", {"locales": []})).status == 401
    page = await client.get(path)
    assert (page.status, page.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert (page.headers["referrer-policy"], page.headers["cache-control"]) == ("no-referrer", "no-store")
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    for asset in re.findall(r'(?:src|href)="(.*?)"', page.content.decode()):
        assert (await client.get(f"/waterfalls/{asset}")).status == 200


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
