"""`python -m tests.releases.write`: keep what this version stores, and what it answers from that, for later ones."""

import asyncio
import json
import shutil
import threading
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.rig import rig
from tabmate.runtime.connection import connect
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tests.support import commands
from tests.support.browsing import EXTENSION, Tab, analysed, export, page, report, served
from tests.support.page_reports import action, call, frame, thrown
from tests.support.provider import Provider, calls, marker, refuses, says
from tests.support.trace_builders import encode, flatten, loop, otlp, query, request, span
from tests.support.waiting import eventually

HERE = Path(__file__).parent
SETTINGS = {"agent_name": "agent_beta", "memory_enabled": True, "embeddings": "none", "max_history": 2}
KEYS = Keys(SETTINGS["agent_name"])
TOOLS = '''
from tabmate import tool

@tool(confirm=True)
def refund(number: int) -> str:
    """Pay an invoice back."""
    return "Refunded."
'''


def shelf(*tables):
    """An ORM's loop over three books, which reads each of these tables for each."""
    author = {"model": "Book", "module": "shop.models", "name": "author"}
    place = {"form": "query", "file": "shop/queries.py", "line": 41, "function": "shelf", "path": [author]}
    fact = json.dumps({"orm": "django", "result": 1, "how": "relation", "step": author, "places": [place]})
    tags = {"tabmate.loop": fact, "code.file.path": "shop/views.py", "code.function.name": "shelf"}
    queries = [
        span("SELECT", n, 1, kind="client", tags=tags | {"db.statement": f"SELECT * FROM {table} WHERE id = %s"})
        for n, table in enumerate(tables * 3)
    ]
    return otlp(flatten(request(10, *queries, name="GET /shelf")), "c" * 32)


def checked(*tables):
    """The file from which the baseline is written."""
    return encode(shelf("authors", *tables)) + b"\n" + encode(page("/invoices", status=500))


async def converse(client, redis):
    """Returns the session, which has turns with and without a tool, a summary, a note and two traces."""
    session = await client.session(["pt-PT", "en"])
    await export_and_mute(client, session)
    await client.post("/memories", {"memories": [{"text": "I keep bees."}, {"text": "Moro em São João."}]})
    await client.post(f"/sessions/{session}/interactions", {"clicked": "the blue button"})
    await client.post(f"/sessions/{session}/interactions", encode(otlp(flatten(request(200, *loop(12, ms=10))))))
    for number, script in enumerate([{}, {"tool": "clock"}, {}, {}]):
        assert not (await client.ask(session, f"Question {number}. {marker(number, tokens=5, **script)}")).failure

    async def all_stored():
        memories = (await client.get("/memories")).json["memories"]
        summary = await redis.hget(KEYS.session(session), "summary")
        return len(memories) == 6 and summary and not await redis.xlen(KEYS.jobs("questions"))

    await eventually(all_stored)
    return session


async def problem_in(client, words):
    """Its path, once it is listed."""

    async def listed():
        return (await client.get(f"/problems?q={words}")).json["problems"]

    [problem] = await eventually(listed)
    return f"/problems/{problem['id']}"


async def export_and_mute(client, session):
    slow = request(3000, query("SELECT * FROM reports", 0, 2900), name="GET /report", tags={"session.id": session})
    await client.post("/v1/traces", otlp(flatten(slow), "b" * 32))
    await client.request("PATCH", await problem_in(client, "report"), {"status": "muted"})


async def decline_and_fail(client, redis, provider):
    """Returns a session with a declined call, and one with a failed answer and an unanswered question."""
    declining, failing = await client.session(), await client.session()
    provider.queue(calls(("refund", {"number": 7})), "It stays.")
    await client.ask(declining, "Refund 7")
    await client.ask(declining, "no")

    seen = threading.Event()
    provider.queue(says("Half", seen, finish=None), refuses(401), refuses(401))
    await client.ask(failing, "Why?", until=lambda answer: answer.text and seen.set())
    await client.ask(failing, "And now?")
    declined, failed = [(await client.get(f"/sessions/{session}")).json for session in (declining, failing)]
    assert declined["messages"][-1]["decision"] == "declined"
    assert failed["messages"][-1]["error"]
    assert failed["unanswered"]

    async def all_stored():
        return not await redis.xlen(KEYS.jobs("questions"))

    await eventually(all_stored)
    return declining, failing


async def find_and_fix(client):
    """A remedy, a plan, a fix that was proved, and a problem that was marked fixed, came back and was marked again."""
    tab = await Tab.open(client)
    await tab.send(shelf("authors"))

    plan = {
        "steps": [{"text": "Seq Scan on parcels", "scans": "parcels", "kept": 9}],
        "tables": [{"name": "parcels", "rows": 10**6, "columns": {"owner_id": "integer"}}],
    }
    scan = query("SELECT * FROM parcels WHERE owner_id = %s", 5, 900)
    scan.tags |= {"db.system": "postgresql", "tabmate.plan": json.dumps(plan), "tabmate.plan.digest": "scan"}
    await tab.send(otlp(flatten(request(910, scan, name="GET /parcels")), "d" * 32))

    for queries in (20, 0, 0, 0):
        await tab.send(page("/basket", queries=queries, **{"code.function.name": "basket"}))

    for _ in range(2):
        await tab.send(page("/invoices", status=500))
        await client.request("PATCH", await problem_in(client, "invoices"), {"status": "fixed"})
    return tab.session


async def click(client, redis):
    """A page's error with its steps, in a trace that is joined with the server's, shared, and kept for a bug report."""
    tab, called = await Tab.open(client, origin=EXTENSION), page("/api/lines", **{"tabmate.whole": 2})
    steps = [{"kind": "page", "label": "/cart"}, {"kind": "click", "label": "Save"}]
    requests = [call("/api/lines", duration=25, served=served(called))]
    clicked = action(page="/cart", route="/cart", errors=[thrown(frame("total"))], requests=requests, steps=steps)
    await tab.claim(called, kind="call")
    await export(client, called)
    await analysed(redis, KEYS)
    await tab.claim_action(clicked)
    await client.post("/_tabmate/page", report(clicked))
    await client.get(f"{await problem_in(client, 'TypeError')}/report")

    async def joined():
        for trace in await tab.traces():
            link = urlsplit(trace["waterfall"]).path
            if (await client.get(f"{link}/data")).json["report"]["served"]:
                return link
        return None

    link = await eventually(joined)
    await client.request("PUT", f"{link}/share")
    return tab.session, link


async def write_data(processes, provider, name):
    client = processes.gateway().client
    async with connect(Settings(redis_url=processes.settings["redis_url"])) as redis:
        sessions = [await converse(client, redis), *await decline_and_fail(client, redis, provider)]
        sessions.append(await find_and_fix(client))
        clicking, link = await click(client, redis)
        paths = [f"/sessions/{session}{part}" for session in (*sessions, clicking) for part in ("", "/traces")]
        paths += ["/sessions", "/memories", "/usage/team", "/traces", "/routes", f"{link}/data", f"{link}/share"]
        problems = (await client.get("/problems")).json["problems"]
        paths += ["/problems", *(f"/problems/{problem['id']}" for problem in problems)]
        replies = {path: (await client.get(path)).json for path in paths}
        async for key in redis.scan_iter():
            # Or all would have expired by the next release. What lasts only minutes is no user's data.
            await (redis.delete(key) if 0 <= await redis.ttl(key) < 3600 else redis.persist(key))
        await redis.save()
    shutil.copy(processes.folder / "redis/dump.rdb", HERE / f"{name}.rdb")
    (HERE / f"{name}.json").write_text(json.dumps(replies, indent=2, ensure_ascii=False) + "\n", "utf-8")


def write_baseline(processes, name):
    (processes.folder / "traces.json").write_bytes(checked())
    code, said = commands.run(processes, "check", "traces.json", "--update-baseline")
    assert code == 0, said
    shutil.copy(processes.folder / "tabmate-baseline.json", HERE / f"baseline-{name}.json")


def main():
    with rig(**SETTINGS) as processes, Provider().in_thread() as provider:
        provider.respond = lambda request: None if request.tools else says("A summary.")  # which takes no queued reply
        agent = processes.folder / "agent"
        agent.mkdir()
        (agent / "manifest.json").write_text(json.dumps({"id": "t", "name": "T", "welcomeMessage": "Hi"}))
        (agent / "tools.py").write_text(TOOLS)
        processes.settings |= {"openai_api_base": provider.url, "agent_dir": agent}
        processes.workers()
        processes.workers(service="interactions")
        asyncio.run(write_data(processes, provider, version("tabmate")))
        write_baseline(processes, version("tabmate"))


if __name__ == "__main__":
    main()
