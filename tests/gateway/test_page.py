"""The page script is served to any page, and only a team's own pages may send its reports."""

import gzip
import json

from tabmate.analysis.formats.page_report import MAX_REPORT_BYTES
from tabmate_gateway.access.pages import BYTES_PER_MINUTE
from tabmate_probe.page import page_script
from tests.support.browsing import EXTENSION, Tab, report
from tests.support.client import Client
from tests.support.page_reports import action

EMPTY = {"tabmate_page": 1}
RULE = {"condition": {"urlRegex": r"shop\.test/orders"}, "actions": [{"activate": {}}]}


async def test_any_page_gets_the_script_and_only_the_teams_own_may_report(copilot, agent_dir):
    folder = agent_dir(onHttpRequest=[RULE], tabmate={"readPage": True})
    client = await copilot("gateway", agent_dir=folder, cors_origins="https://listed.test")

    script = await client.get("/page.js", {"Accept-Encoding": "gzip", "Origin": "https://far.test"})
    assert script.headers["content-encoding"] == "gzip"
    assert page_script(read_page=True) in (
        script.content,
        script.content[:1] == b"\x1f" and gzip.decompress(script.content),
    )
    assert (await client.get("/page.js", {"If-None-Match": script.headers["etag"]})).status == 304

    own = [None, "http://localhost:5173", "http://[::1]:3000", "https://shop.test", "https://listed.test"]
    others = [
        "null",
        "https://far.test",
        "https://shop.test.far.test",
        "https://my-shop.test",
        "http://localhost.far.test",
    ]
    statuses = [(await client.post("/_tabmate/page", EMPTY, {"Origin": one})).status for one in (*own, *others)]
    assert statuses == [202] * len(own) + [403] * len(others)

    assert (await client.post("/_tabmate/page", EMPTY | {"traces": ["x"]})).status == 400
    assert (await client.post("/_tabmate/page", b" " * (MAX_REPORT_BYTES + 1))).status == 413
    largest = json.dumps(EMPTY).encode().ljust(MAX_REPORT_BYTES)
    statuses = [(await client.post("/_tabmate/page", largest)).status for _ in range(BYTES_PER_MINUTE // len(largest))]
    assert (statuses[0], statuses[-1]) == (202, 429)


async def test_with_sign_in_a_relayed_report_is_never_refused_nor_counted_nor_kept_as_context(copilot, redis, keys):
    url = (await copilot("gateway", api_keys="ann:ann-0123456789abcdef", rate_limit="1/minute")).url
    tab = await Tab.open(Client(url, "ann-0123456789abcdef"), origin=EXTENSION)

    for body in (EMPTY, EMPTY | {"traces": ["x"]}, EMPTY | {"view": "x" * MAX_REPORT_BYTES}):
        await tab.relay(body)
    await tab.relay(report(action(), is_injected=True))

    assert (await tab.client.get("/usage")).json["requests_left"] == 1
    assert not await redis.exists(keys.notes(tab.session), keys.jobs("interactions"))
    assert (await Client(url).post("/_tabmate/page", report(action()))).status == 401
    from_a_page = await Client(url).post("/_tabmate/page", report(action()), {"Sec-Fetch-Mode": "no-cors"})
    assert (from_a_page.status, await redis.exists(keys.jobs("interactions"))) == (202, 0)
