from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.support.provider import calls, refuses


@pytest.fixture
async def users(copilot, agent_dir):
    folder = agent_dir(prompts=[{"name": "Time", "text": "time", "tool": "clock"}])
    nobody = await copilot(api_keys="ana:secret-a,bo:secret-b", maintainers="key-ana", agent_dir=folder)
    return replace(nobody, token="secret-a"), replace(nobody, token="secret-b")


async def test_a_maintainer_sees_each_users_counts_by_day_and_no_text(users, provider):
    ana, bo = users
    provider.queue(calls(("clock", {}), ("clock", {"timezone": "Tokyo"})), "Late.", "Hi.", refuses(401))
    session = await bo.session()
    await bo.ask(session, "What time is it, quetzal?")
    await bo.post("/v1/chat/completions", {"messages": [{"role": "user", "content": "Hello"}]})
    await bo.ask(session, "This one fails")
    await ana.ask(await ana.session(), "time")

    usage = (await ana.get("/usage/team")).json["usage"]

    tokens = (await bo.get("/usage")).json["tokens_today"]
    today = {"day": str(datetime.now(UTC).date()), "email": None}
    assert tokens > 0
    assert usage == [
        {**today, "user": "key-bo", "name": "bo", "questions": 3, "tokens": tokens, "tool_calls": 2},
        {**today, "user": "key-ana", "name": "ana", "questions": 1, "tokens": 0, "tool_calls": 1},
    ]


async def test_others_are_refused_and_so_are_more_days_than_are_kept(users):
    ana, bo = users
    assert (await bo.get("/usage/team")).status == 403
    assert "90" in (await ana.get("/usage/team?days=91")).json["detail"]
