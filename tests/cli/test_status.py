import asyncio
import json
import threading

from tabmate.stores.exports import Exports
from tests.support.provider import says
from tests.support.redis_servers import free_port
from tests.support.waiting import eventually


def rows(said):
    return [line.split() for line in said.splitlines()]


async def test_it_shows_who_holds_what_and_which_service_is_missing(tabmate, copilot, provider, redis, keys, redis_url):
    client, release = await copilot(worker_capacity=1), threading.Event()
    provider.queue(says(release, "Done."))
    sessions = [await client.session() for _ in range(3)]
    asking = asyncio.gather(*(client.ask(session, "Hi") for session in sessions))

    async def all_are_submitted():
        return provider.requests and await redis.xlen(keys.jobs("questions")) == 3

    await eventually(all_are_submitted)
    code, said = await tabmate("status", redis_url=redis_url, agent_name=keys.prefix)
    release.set()
    await asking

    assert rows(said)[1][:4] == ["questions", "1", "1", "2"]
    assert [row[1:] for row in rows(said)].count(["questions", "1"]) == 1
    assert "No worker takes transcriptions. Run `tabmate serve transcriber`." in said
    assert (code, said.splitlines()[-1]) == (1, "No dead letters.")


async def test_it_lists_the_newest_dead_letters(tabmate, copilot, redis, keys, redis_url):
    await copilot()
    for job in ("first", "second\x1b[2J"):
        await redis.xadd(keys.jobs("questions"), {"job": job, "__data__": "not JSON"})

    async def both_are_buried():
        return await redis.xlen(keys.dead_letters) == 2

    await eventually(both_are_buried)
    settings = {"redis_url": redis_url, "agent_name": keys.prefix}
    _, said = await tabmate("status", **settings)
    assert "Dead letters: 2, newest first." in said
    assert sorted(row[2:4] for row in rows(said)[-2:]) == [["questions", "first"], ["questions", "second[2J"]]

    found = json.loads((await tabmate("status", "--json", "--dead-letters", "1", **settings))[1])
    assert (found["dead_letter_count"], len(found["dead_letters"])) == (2, 1)


async def test_a_redis_that_is_away_is_named_without_its_password(tabmate):
    port = free_port()
    code, said = await tabmate("status", redis_url=f"redis://:sesame@127.0.0.1:{port}")
    assert code == 1
    assert said.startswith(f"tabmate: Redis at 127.0.0.1:{port} cannot be used")
    assert "sesame" not in said


async def test_it_says_how_many_traces_were_lost_and_why(tabmate, redis, keys, redis_url):
    await Exports(redis, keys).count("several_sessions", traces_undelivered=3)
    settings = {"redis_url": redis_url, "agent_name": keys.prefix}

    _, said = await tabmate("status", **settings)

    assert ["Traces", "undelivered", "3", "several_sessions", "Several"] in [row[:5] for row in rows(said)]
