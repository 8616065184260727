"""Each release's data file opens whole. It is put in place by the manual's own restore script."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from redis import Redis

from tabmate.runtime.connection import private_socket
from tabmate_cli.private_redis import private_redis
from tests.docs.pages import examples
from tests.releases.write import HERE, SETTINGS
from tests.support.waiting import accepts, wait_until

RELEASES = sorted(file.stem for file in HERE.glob("*.rdb"))
BACK_UP, RESTORE = examples("operations.md", "sh")
DEPEND_ON_THE_TIME_OF_READING = {"trend", "trend_hours", "day", "last_used"}


def run(script, data_dir):
    subprocess.run(["sh", "-ec", script], env={**os.environ, "DATA_DIR": str(data_dir)}, check=True)


@contextmanager
def redis_on(data_dir):
    with private_redis(data_dir) as private, subprocess.Popen(private.command) as server:
        try:
            wait_until(lambda: accepts(private_socket(data_dir)))
            with Redis.from_url(private.url) as redis:
                wait_until(lambda: not redis.info("persistence")["loading"])
                yield private.url, redis
        finally:
            server.terminate()


@pytest.fixture(params=RELEASES)
def release(request):
    """The address of a Redis with that release's data, and what the release answered from it."""
    shutil.copy(HERE / f"{request.param}.rdb", "backup.rdb")
    run(RESTORE, "data")
    with redis_on(Path("data").resolve()) as (url, redis):
        # Traces are kept for a day and usage is read by the day, so make them today's.
        index = "agent_beta:user:local:traces:index"
        for item in redis.lrange(index, 0, 0):
            redis.lset(index, 0, json.dumps(json.loads(item) | {"saved_at": int(time.time())}))
        for usage in redis.keys("agent_beta:usage:v1:*"):
            redis.rename(usage, f"agent_beta:usage:v1:{datetime.now(UTC).date()}")
        yield url, json.loads((HERE / f"{request.param}.json").read_bytes())


def holds(now, then):
    """Later releases may add fields, and a link begins with the address of the gateway that gave it."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], then[name]) for name in then.keys() - DEPEND_ON_THE_TIME_OF_READING)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    if isinstance(then, str) and then.startswith("http://127.0.0.1:"):
        return now.endswith(then.removeprefix(f"http://{urlsplit(then).netloc}"))
    return now == then


def test_this_version_has_its_data_file():
    assert version("tabmate") in RELEASES, "Write it with `python -m tests.releases.write`."


async def test_all_that_was_stored_reads_as_it_did(release, copilot):
    url, replies = release
    client = await copilot(**SETTINGS, redis_url=url)

    for path, then in replies.items():
        now = (await client.get(path)).json
        assert holds(now, then), (path, now)
        for trace in then.get("traces", []):
            page = await client.get(urlsplit(trace["waterfall"]).path)
            assert json.dumps(trace["name"]).encode() in page.content


async def test_a_stored_trace_is_in_the_list_of_all_and_can_be_deleted(release, copilot):
    client = await copilot("gateway", **SETTINGS, redis_url=release[0])
    [trace] = (await client.get("/traces?q=orders")).json["traces"]
    assert (await client.get(f"/traces/{trace['id']}")).json["kinds"] == ["n_plus_one"]

    await client.delete(f"/traces/{trace['id']}")

    assert (await client.get(urlsplit(trace["waterfall"]).path)).status == 404
    assert (await client.get("/traces?q=orders")).json["traces"] == []


async def test_a_stored_conversation_goes_on_with_all_its_context(release, copilot, provider):
    url, replies = release
    client, session = await copilot(**SETTINGS, redis_url=url), next(iter(replies.values()))
    with Redis.from_url(url) as redis:
        summary = redis.hget(f"agent_beta:session:{session['id']}", "summary").decode().strip()

    assert not (await client.ask(session["id"], "Do I keep bees?")).failure

    prompt = provider.requests[0].text
    for part in ["pt-PT", summary, session["messages"][-1]["content"], "blue button", "12 times", "I keep bees."]:
        assert part in prompt


@pytest.mark.skipif(not shutil.which("redis-cli"), reason="redis-cli is not installed")
def test_a_backup_brings_back_what_there_was_when_it_was_taken(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    with redis_on(data_dir) as (_, redis):
        redis.config_set("repl-diskless-sync-delay", 0)
        redis.set("before", "kept")
        run(BACK_UP.replace("$DATA_DIR/redis/redis.sock", str(private_socket(data_dir))), data_dir)
        redis.set("after", "lost")

    run(RESTORE, data_dir)

    with redis_on(data_dir) as (_, redis):
        assert redis.mget("before", "after") == [b"kept", None]
