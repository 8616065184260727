"""Every route in the application's own table, as nobody and as somebody else. A new route is walked by being added."""

import re
from dataclasses import replace
from importlib.resources import files

from fastapi.routing import iter_route_contexts

from tabmate.runtime.settings import Settings
from tabmate_gateway.app import create_app
from tests.support.openid_provider import CLIENT, serve_provider
from tests.support.sounds import clip, upload

SECRET = "quetzal"
TRACE = (files("tabmate_gateway") / "console/examples/slow-query.json").read_bytes()
CHAT = {"messages": [{"role": "user", "content": "What is my password?"}]}

OPEN_TO_ALL = {
    "GET /manifest.json",
    "GET /logo.png",
    "GET /seen",
    "GET /page.js",
    "GET /healthz",
    "GET /readyz",
    "GET /openapi.json",
    "GET /docs",
    "GET /docs/oauth2-redirect",
    "GET /",
    "GET /console/kinds.json",
    "GET /console/{path}",
    "GET /waterfalls/frame",
    "GET /waterfalls/assets/{name}",
}
OWNED = ("/sessions/{id}", "/problems/{id}", "/traces/{id}", "/memories/{id}", "/waterfalls/{token}")
FOR_API_KEYS = {"POST /v1/traces", "POST /v1/logs", "POST /v1/metrics", "POST /_tabmate/page"}
FOR_MAINTAINERS = {"GET /usage/team"}
BODIES = {
    "POST /sessions/{id}/questions": {"question": "What is my password?"},
    "POST /sessions/{id}/transcriptions": upload(clip("silence")),
    "POST /sessions/{id}/transcripts": upload(clip("silence")),
    "POST /sessions/{id}/interactions": TRACE,
    "POST /sessions/{id}/traces": TRACE,
    "PATCH /problems/{id}": {"status": "muted"},
    "POST /memories": {"memories": [{"text": "I keep bees."}]},
    "POST /functions/v1/{name}": CHAT,
    "POST /v1/chat/completions": CHAT,
    "POST /v1/traces": {"resourceSpans": []},
    "POST /v1/logs": {"resourceLogs": []},
    "POST /v1/metrics": {"resourceMetrics": []},
    "POST /_tabmate/page": {"tabmate_page": 1},
    "POST /mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_problems"}},
}
HEADERS = {"POST /mcp": {"Accept": "application/json, text/event-stream"}}


def route_table():
    """What deletes comes last, and the widest of those at the very end."""
    routes = iter_route_contexts(create_app(Settings()).routes)
    names = {f"{method} {route.path_format}" for route in routes for method in route.methods - {"HEAD"}}
    return sorted(names, key=lambda name: (name.startswith("DELETE"), -len(name), name))


async def furnish(ana, agent_name):
    """Give her one of everything. Returns what fills each parameter, by the part of the path before it."""
    session = await ana.session()
    answer = await ana.ask(session, f"My password is {SECRET}.")
    cited = await ana.ask(session, "Where are the beehives?")
    (memory,) = (await ana.post("/memories", {"memories": [{"text": f"My password is {SECRET}."}]})).json["memories"]
    await ana.post(f"/sessions/{session}/interactions", TRACE)
    (trace,) = (await ana.get(f"/sessions/{session}/traces")).json["traces"]
    await ana.post(f"/sessions/{await ana.session()}/interactions", TRACE)  # a copy that outlives the first session
    return {
        "problems": trace["problems"][0],
        "traces": trace["id"],
        "sessions": session,
        "answers": answer.id,
        "memories": memory["id"],
        "passages": re.search(r"/passages/(\w+)", cited.text)[1],
        "waterfalls": trace["waterfall"].rpartition("/")[2],
        "assets": "page.js",
        "console": "index.html",
        "v1": agent_name,
        "models": agent_name,
    }


async def call(client, route, values):
    method, path = re.sub(r"(\w+)/\{\w+\}", lambda found: f"{found[1]}/{values[found[1]]}", route).split()
    if path.endswith("/comparison"):
        path += f"?before={values['traces']}"
    return await client.request(method, path, BODIES.get(route), HEADERS.get(route))


async def test_every_route_refuses_nobody_and_hides_one_user_from_another(copilot, provider, keys, agent_dir):
    folder = agent_dir()
    (folder / "knowledge").mkdir()
    (folder / "knowledge/hives.md").write_text("The beehives are on the roof.")
    with serve_provider() as identity:
        sign_in = {"openid_url": identity.url, "openid_client_id": CLIENT, "api_keys": "ci:a-secret"}
        nobody = await copilot(
            "llm-worker", "transcriber", "interactions", memory_enabled=True, agent_dir=folder, **sign_in
        )
        ana, bo, script, forger = (
            replace(nobody, token=token)
            for token in (identity.token("ana"), identity.token("bo"), "a-secret", identity.token("ana", key="forged"))
        )
        routes, hers = route_table(), await furnish(ana, keys.prefix)

    async def all_that_she_has():
        paths = "/memories", f"/sessions/{hers['sessions']}", f"/sessions/{hers['sessions']}/traces", "/usage"
        return [(await ana.get(path)).json for path in (*paths, "/problems", "/traces", "/routes")]

    assert {*OPEN_TO_ALL, *BODIES} <= set(routes)
    before = await all_that_she_has()
    provider.requests.clear()
    guarded = [route for route in routes if route not in OPEN_TO_ALL]

    for route in OPEN_TO_ALL:
        assert (await call(nobody, route, hers)).status == 200, route

    for route in guarded:
        for caller in (nobody, forger):
            refused = await call(caller, route, hers)
            assert (refused.status, refused.headers.get("www-authenticate")) == (401, "Bearer"), route

        for other in (bo, script):
            response = await call(other, route, hers)
            if route.split()[1].startswith(OWNED):
                unknown = dict.fromkeys(hers, "00000000-0000-4000-8000-000000000000")
                assert (response.status, response.content) == (404, (await call(other, route, unknown)).content), route
            elif route in FOR_MAINTAINERS:
                assert response.status == 403, route
            else:
                expected = (403,) if other is bo and route in FOR_API_KEYS else (200, 201, 202)
                assert response.status in expected, route
                assert not any(mark.encode() in response.content for mark in (SECRET, hers["sessions"], "/report")), (
                    route
                )
            if "{answer}" in route:
                assert (await call(other, route, hers | {"sessions": await other.session()})).status == 404, route

    assert provider.requests
    assert not any(SECRET in request.text for request in provider.requests)
    assert await all_that_she_has() == before

    # The same requests work for her, so it was the caller that they were refused for.
    for route in guarded:
        if route not in FOR_API_KEYS | FOR_MAINTAINERS:
            assert (await call(ana, route, hers)).status in (200, 201), route
    assert any(SECRET in request.text for request in provider.requests)
