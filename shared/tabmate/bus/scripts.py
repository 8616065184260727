"""Loads the bus's Lua scripts. Their typed functions are in `client_scripts`, `worker_scripts` and `census`."""

from importlib.resources import files
from typing import Any

import orjson
from redis.asyncio import Redis

from tabmate.jobs.job import SERVICES
from tabmate.stores.commit import COMMIT_LUA
from tabmate.stores.keys import Keys


class Script:
    def __init__(self, name: str, redis: Redis, keys: Keys, flags: str = "allow-oom") -> None:
        """By default it runs on a full Redis, since ending a job is what frees its memory."""
        folder = files(__package__) / "lua"
        parts = [
            f"#!lua flags={flags}",
            f"local KEY = {_lua_table(_key_patterns(keys))}",
            f"local GROUP = {_lua_table({str(queue): service for queue, service in SERVICES.items()})}",
            COMMIT_LUA,
            (folder / "common.lua").read_text("utf-8"),
            (folder / f"{name}.lua").read_text("utf-8"),
        ]
        self._script = redis.register_script("\n".join(parts))

    async def __call__(self, request: object, *more: bytes | str) -> Any:
        """`request` reaches the script as a table of that name, and the rest as ARGV[2] and on."""
        return await self._script(args=[orjson.dumps(request), *more])


def _key_patterns(keys: Keys) -> dict[str, str]:
    """A script reaches many jobs in one call, so it is given the patterns of the key names."""
    by_one_name = (keys.jobs, keys.leases, keys.backlog, keys.job, keys.log, keys.checkpoints, keys.payload, keys.lane)
    patterns = {key.__name__: key("%s") for key in by_one_name}
    patterns["admitted"] = keys.admitted("%s")
    patterns["running"] = keys.running("%s", "%s")
    patterns["uploads"] = keys.uploads("%s", "%s")
    patterns["first_bus"] = keys.first_bus("%s", "%s")
    patterns["dead_letters"] = keys.dead_letters
    return patterns


def _lua_table(values: dict[str, str]) -> str:
    fields = [f"{name} = {orjson.dumps(value).decode()}" for name, value in values.items()]
    return "{" + ", ".join(fields) + "}"
