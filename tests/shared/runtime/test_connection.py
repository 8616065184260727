import asyncio
import signal
from urllib.parse import quote

import pytest
import uvloop
from redis.asyncio import Redis
from redis.exceptions import RedisError, TimeoutError

from tabmate.errors import SetupError
from tabmate.runtime.connection import DEFAULT_URL, connect, explain, private_socket, redis_url
from tabmate.runtime.settings import Settings
from tests.support.redis_servers import free_port, self_signed
from tests.support.waiting import eventually

PASSWORD = "p@ss/w#rd?:%"
IN_URL = quote(PASSWORD, safe="")


def client(url):
    return connect(Settings(redis_url=url))


async def complaint(url):
    async with client(url) as redis:
        with pytest.raises(RedisError) as failure:
            await redis.ping()
    return explain(failure.value, Settings(redis_url=url))


async def test_a_password_and_a_user_name_are_taken_from_the_url(start_redis):
    server = start_redis(f'requirepass "{PASSWORD}"', "user ada on >lovelace ~* &* +@all")
    for credentials, user in ((f":{IN_URL}", "default"), ("ada:lovelace", "ada")):
        async with client(f"redis://{credentials}@127.0.0.1:{server.port}/3") as redis:
            assert (await redis.client_info()).items() >= {"user": user, "db": 3}.items()

    said = await complaint(f"redis://:hunter2@127.0.0.1:{server.port}")
    assert said == f"Redis at 127.0.0.1:{server.port} refused the user name or password in REDIS_URL."


async def test_tls_needs_a_trusted_certificate(start_redis, tmp_path):
    certificate = self_signed(tmp_path / "redis.pem")
    url = f"rediss://127.0.0.1:{start_redis(certificate=certificate).port}"

    async with client(f"{url}?ssl_ca_certs={certificate}") as redis:
        assert await redis.ping()
    assert "is not trusted" in await complaint(url)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2/x@localhost",
        "redis://:hunter2@localhost:port",
        "redis://:hunter2@localhost?no_such_option=1",
        "redis://:hunter2@localhost?socket_timeout=soon",
        "rediss://:hunter2@localhost?ssl_cert_reqs=maybe",
        "redis+sentinel://:hunter2@localhost",
        "redis+sentinel://:hunter2@localhost:port/mymaster",
        "redis://:hunter2@[::1",
    ],
)
def test_a_wrong_url_is_named_at_once_without_its_password(url):
    with pytest.raises(SetupError, match="REDIS_URL") as failure:
        client(url)
    assert "hunter2" not in failure.value.message


@pytest.mark.parametrize("connections", [1, 64])
async def test_a_burst_waits_for_the_pool_instead_of_failing(redis_url, keys, connections):
    async with client(f"{redis_url}?max_connections={connections}") as redis:
        counts = [await redis.incr(keys.prefix), *await asyncio.gather(*(redis.incr(keys.prefix) for _ in range(299)))]
    assert sorted(counts) == list(range(1, 301))


async def test_nobody_waits_for_the_pool_while_a_connection_is_idle(redis_url):
    async with client(f"{redis_url}?max_connections=2") as redis:
        pool = redis.connection_pool
        held = [await pool.get_connection(), await pool.get_connection()]
        waiting = [asyncio.create_task(pool.get_connection()) for _ in held]
        await asyncio.sleep(0)
        for connection in held:
            await pool.release(connection)
        assert set(await asyncio.gather(*waiting)) == set(held)


async def test_a_command_can_be_cancelled_at_any_moment(redis_url):
    async with client(redis_url) as redis:
        for turns in range(12):
            assert await redis.echo(f"{turns}") == f"{turns}".encode()
            pinging = asyncio.create_task(redis.ping())
            for _ in range(turns):
                await asyncio.sleep(0)
            asked = pinging.cancel()
            await asyncio.wait([pinging])
            assert pinging.cancelled() == asked


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_the_first_commands_after_a_restart_of_redis_succeed(start_redis, run):
    server = start_redis()

    async def across_a_restart():
        async with client(f"redis://127.0.0.1:{server.port}") as redis:
            await asyncio.gather(*(redis.ping() for _ in range(5)))
            await asyncio.to_thread(server.kill)
            await asyncio.to_thread(server.start)
            return await asyncio.gather(*(redis.incr("count") for _ in range(5)))

    assert sorted(run(across_a_restart())) == [1, 2, 3, 4, 5]


async def test_a_command_whose_reply_is_lost_is_not_sent_again(start_redis):
    server = start_redis()
    async with client(f"redis://127.0.0.1:{server.port}?socket_timeout=0.5&retry_on_timeout=yes") as redis:
        await redis.ping()
        server.process.send_signal(signal.SIGSTOP)
        # Woken in time for a second try to succeed, if there were one.
        asyncio.get_running_loop().call_later(0.75, server.process.send_signal, signal.SIGCONT)
        with pytest.raises(TimeoutError):
            await redis.incr("count")
        assert await eventually(lambda: redis.get("count")) == b"1"

        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(TimeoutError):
            await redis.set("more than a socket holds", bytes(2**24))
        await asyncio.to_thread(server.kill)  # which ends the connection that still has bytes to send
        with pytest.raises(RedisError):
            await redis.ping()


@pytest.mark.parametrize("scheme", ["redis+sentinel", "rediss+sentinel"])
async def test_a_client_follows_a_sentinel_failover(start_redis, tmp_path, scheme):
    certificate = self_signed(tmp_path / "redis.pem") if scheme.startswith("rediss") else None
    secured = (f'requirepass "{PASSWORD}"', f'masterauth "{PASSWORD}"', "repl-diskless-sync-delay 0")
    master = start_redis(*secured, certificate=certificate)
    replica = start_redis(*secured, f"replicaof 127.0.0.1 {master.port}", certificate=certificate)
    tls = {"ssl": True, "ssl_ca_certs": str(certificate)} if certificate else {}
    async with Redis(host="127.0.0.1", port=replica.port, password=PASSWORD, **tls) as direct:

        async def in_step():
            return (await direct.info("replication"))["master_link_status"] == "up"

        await eventually(in_step)
    sentinel = start_redis(
        "requirepass watcher",
        f"sentinel monitor copilot 127.0.0.1 {master.port} 1",
        f'sentinel auth-pass copilot "{PASSWORD}"',
        "sentinel down-after-milliseconds copilot 1000",
        "sentinel failover-timeout copilot 3000",
        certificate=certificate,
        sentinel=True,
    )
    options = "sentinel_password=watcher&max_connections=8" + (f"&ssl_ca_certs={certificate}" if certificate else "")
    dead_sentinel = free_port()
    url = f"{scheme}://:{IN_URL}@127.0.0.1:{dead_sentinel},127.0.0.1:{sentinel.port}/copilot/2?{options}"

    async with client(url) as redis:
        assert len(set(await asyncio.gather(*(redis.incr("burst") for _ in range(200))))) == 200
        async with redis.pipeline(transaction=False) as pipeline:
            assert await pipeline.set("turn", "kept").wait(1, 4000).execute() == [True, 1]
        master.kill()

        async def write():
            try:
                return await redis.append("turn", " and continued")
            except RedisError:
                return None

        await eventually(write)
        assert await redis.get("turn") == b"kept and continued"
        assert (await redis.client_info()).items() >= {"db": 2, "laddr": f"127.0.0.1:{replica.port}"}.items()

    assert "No Sentinel at" in await complaint(url.replace("/copilot/", "/other/"))


def test_without_a_url_the_private_redis_is_used_only_while_it_runs(tmp_path):
    settings = Settings(data_dir=tmp_path)
    assert redis_url(settings) == DEFAULT_URL

    private_socket(tmp_path).parent.mkdir()
    private_socket(tmp_path).touch()
    assert redis_url(settings) == f"unix://{private_socket(tmp_path)}"
    assert redis_url(Settings(data_dir=tmp_path, redis_url="redis://elsewhere")) == "redis://elsewhere"
