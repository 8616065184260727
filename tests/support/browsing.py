"""An app that exports its requests, and tabs that report theirs as the extension does."""

import time
import uuid
from dataclasses import dataclass

from tests.support.client import Client
from tests.support.trace_builders import EPOCH, flatten, loop, otlp, query, request
from tests.support.waiting import eventually

EXTENSION = "chrome-extension://cbhcdfecmeoaikjoapjkkpalaehmbogp"


def page(path="/orders", *, queries=0, status=200, route=None, ended=None, id=None, **tags):
    """One request as OTLP: an N+1 if it has `queries`, an error if its `status` is 500, and else healthy.

    A healthy one is of the next release, which fetches the items with a join.
    """
    ms = 20 + queries * 10
    children = loop(queries) if queries else [query("SELECT * FROM orders JOIN items", 5, 4)]
    tags = {"http.method": "GET", "http.target": path, "http.route": route or path, "http.status_code": status, **tags}
    tags.setdefault("service.version", "1" if queries or status >= 500 else "2")
    error = "KeyError: label" if status >= 500 else None
    spans = flatten(request(ms, *children, name=f"GET {route or path}", tags=tags, error=error))
    for span in spans:
        span.start += ((ended or time.time()) - EPOCH) * 1000 - ms
    return otlp(spans, id or uuid.uuid4().hex)


def served(trace):
    """What the response's `Server-Timing` says of a `page`."""
    root = trace["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    return {"trace": root["traceId"], "span": root["spanId"]}


def report(action, **more):
    """What the page script posts."""
    return {"tabmate_page": 1, "service": "shop", "action": action.model_dump(mode="json"), **more}


async def export(client, *traces):
    spans = [group for trace in traces for group in trace["resourceSpans"]]
    response = await client.post("/v1/traces", {"resourceSpans": spans})
    assert (response.status, response.json) == (200, {})


async def analysed(redis, keys, timeout=60):
    """Wait until every export has been analysed and recorded."""

    async def nothing_is_due():
        return not await redis.exists(keys.due_traces)

    await eventually(nothing_is_due, timeout)


@dataclass(frozen=True)
class Tab:
    client: Client
    session: str
    headers: dict

    @staticmethod
    async def open(client, *, origin=None, user_agent=None):
        headers = {"Origin": origin, "User-Agent": user_agent}
        return Tab(client, (await client.post("/sessions", {}, headers)).json["id"], headers)

    async def send(self, body=None):
        """Returns what the sidebar would show. With no body it is a poll."""
        response = await self.client.post(f"/sessions/{self.session}/interactions", body, self.headers)
        assert response.status == 200, response.content
        return response.json["summary"]

    async def sight(self, path, kind="page"):
        folder = path[1 : path.rfind("/")] or "/"  # as the extension gives it
        echo = await Client(self.client.url).get(f"/seen?kind={kind}&origin=http://shop.test&path={folder}")
        assert await self.send(echo.json) == ""

    async def claim(self, *traces, kind="page"):
        await self.relay({"tabmate_page": 1, "traces": [served(trace) | {"kind": kind} for trace in traces]})

    async def claim_action(self, action):
        await self.relay({"tabmate_page": 1, "traces": [{"trace": action.id, "kind": "action"}]})

    async def relay(self, page_report):
        assert await self.send(page_report) == ""

    async def traces(self):
        return (await self.client.get(f"/sessions/{self.session}/traces")).json["traces"]

    async def ask(self, question, **fields):
        answer = await self.client.ask(self.session, question, **fields)
        assert not answer.failure, answer
        return answer.text
