"""Loads the bus's Lua scripts. They reach many jobs in one call, so they are given the patterns of the key names."""

from importlib.resources import files

import orjson
from redis.asyncio import Redis
from redis.commands.core import AsyncScript

from tabmate.jobs.job import SERVICES
from tabmate.stores.commit import COMMIT_LUA
from tabmate.stores.keys import Keys

# A full Redis admits no job. What it has admitted goes on, since ending a job is what frees its memory.
_FLAGS = {"submit": "", "census": "no-writes"}


def bus_script(name: str, redis: Redis, keys: Keys) -> AsyncScript:
    named = (keys.jobs, keys.leases, keys.backlog, keys.job, keys.log, keys.checkpoints, keys.payload, keys.lane)
    patterns = {key.__name__: key("%s") for key in named}
    patterns |= {
        "running": keys.running("%s", "%s"),
        "uploads": keys.uploads("%s", "%s"),
        "dead_letters": keys.dead_letters,
    }
    folder = files(__package__) / "lua"
    source = [f"#!lua flags={_FLAGS.get(name, 'allow-oom')}"]
    source += [f"local KEY, GROUP = {_table(patterns)}, {_table({str(q): s for q, s in SERVICES.items()})}"]
    source += [COMMIT_LUA]
    source += [(folder / f"{part}.lua").read_text("utf-8") for part in ("common", name)]
    return redis.register_script("\n".join(source))


def _table(values: dict[str, str]) -> str:
    return "{" + ", ".join(f"{name} = {orjson.dumps(value).decode()}" for name, value in values.items()) + "}"
