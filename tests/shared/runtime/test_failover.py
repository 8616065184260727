"""The whole copilot on a Redis with a password, TLS and Sentinel, whose master dies under open answers."""

import asyncio

from redis.asyncio import Redis

from tests.support.client import Answer
from tests.support.provider import answer, marker
from tests.support.redis_servers import self_signed
from tests.support.waiting import eventually


async def test_open_answers_outlive_the_master(start_redis, processes, tmp_path):
    certificate = self_signed(tmp_path / "redis.pem")
    secured = "requirepass secret", "masterauth secret", "repl-diskless-sync-delay 0"
    master = start_redis(*secured, certificate=certificate)
    start_redis(*secured, f"replicaof 127.0.0.1 {master.port}", certificate=certificate)
    tls = {"host": "127.0.0.1", "ssl": True, "ssl_ca_certs": str(certificate)}
    async with Redis(port=master.port, password="secret", **tls) as direct:

        async def replicated():
            async with direct.pipeline(transaction=False) as pipeline:
                return (await pipeline.incr("mark").wait(1, 200).execute())[1]

        await eventually(replicated)
        sentinel = start_redis(
            f"sentinel monitor copilot 127.0.0.1 {master.port} 1",
            "sentinel auth-pass copilot secret",
            "sentinel down-after-milliseconds copilot 1000",
            "sentinel failover-timeout copilot 3000",
            certificate=certificate,
            sentinel=True,
        )
        url = f"rediss+sentinel://:secret@127.0.0.1:{sentinel.port}/copilot?ssl_ca_certs={certificate}"
        processes.workers(2, redis_url=url)
        client = processes.gateway(redis_url=url).client

        sessions, got = [await client.session() for _ in range(10)], [Answer() for _ in range(10)]
        questions = [marker(n, tokens=150, rate=30, resume=1) for n in range(10)]
        asking = asyncio.gather(*(client.ask(sessions[n], questions[n], into=got[n]) for n in range(10)))
        await eventually(lambda: all(one.text for one in got))
        await eventually(replicated)
    master.kill()
    assert not asking.done()
    await asking

    assert [(one.text, one.failure) for one in got] == [(answer(n, 150), "") for n in range(10)]
    assert [await client.messages(to) for to in sessions] == [[questions[n], answer(n, 150)] for n in range(10)]
    assert (await client.ask(sessions[0], marker("next", tokens=9))).text == answer("next", 9)
