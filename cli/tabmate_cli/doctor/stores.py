"""Redis, and the Postgres that may hold the memories."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

import asyncpg  # type: ignore[import-untyped]
from redis.exceptions import RedisError

from tabmate.runtime.connection import cannot_write_to_disk, connect, explain, private_url
from tabmate.runtime.settings import Settings
from tabmate_cli.doctor.findings import Finding, fault, note, ok, place
from tabmate_cli.private_redis import OLDEST_VERSION, installed_server

_POSTGRES_SECONDS = 10


async def check_redis(settings: Settings) -> AsyncIterator[Finding]:
    if not settings.redis_url:
        yield await _private_redis(settings)
        return
    async with connect(settings) as redis:
        try:
            await redis.ping()  # unlike INFO, this fails when Redis's disk is full
            info = await redis.info()
        except RedisError as error:
            yield fault(explain(error, settings))
            return
    yield ok(f"Version {info['redis_version']} answers at {place(settings.redis_url)}.")
    for finding in _redis_flaws(info):
        yield finding


def _redis_flaws(info: Mapping[str, Any]) -> Iterator[Finding]:
    if info.get("redis_mode", info.get("server_mode")) == "sentinel":
        yield fault("That is a Sentinel. Write REDIS_URL as redis+sentinel://host:port/mymaster.")
        return
    if int(str(info["redis_version"]).partition(".")[0]) < OLDEST_VERSION:
        yield fault(f"Tabmate needs Redis {OLDEST_VERSION} or later. Upgrade it, or remove REDIS_URL.")
    if info.get("cluster_enabled"):
        yield fault("Redis Cluster is not supported. Use a single Redis, or Sentinel.")
    if info.get("role") == "slave":
        yield fault("That is a replica, which takes no writes. Name the master, or its Sentinels, in REDIS_URL.")
    if not info.get("aof_enabled"):
        yield note("A restart of this Redis loses recent sessions, memories and answers. Set `appendonly yes`.")
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        yield note("When this Redis is full it drops sessions and jobs unasked. Set `maxmemory-policy noeviction`.")


async def _private_redis(settings: Settings) -> Finding:
    if private_url(settings.data_dir):
        try:
            async with connect(settings) as redis:
                await redis.ping()
        except RedisError as error:
            if cannot_write_to_disk(error):  # any other comes from the socket that a killed Redis leaves behind
                return fault(explain(error, settings))
        else:
            return ok(f"The private Redis is running, with its files in {settings.data_dir}.")
    nearest = next(folder for folder in (settings.data_dir, *settings.data_dir.parents) if os.access(folder, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return fault(f"DATA_DIR: {nearest} is not a folder that this user can write to. Choose another.")
    server = installed_server() or "a Redis from conda-forge"
    return ok(f"`tabmate up` will run {server}, with its files in {settings.data_dir}.")


async def check_memory_store(settings: Settings) -> AsyncIterator[Finding]:
    if not settings.memory_enabled:
        yield ok("Off.")
    elif not settings.memory_database_url:
        yield ok("Kept in Redis.")
    else:
        yield await _postgres(settings.memory_database_url)


async def _postgres(url: str) -> Finding:
    may_write = """SELECT coalesce(
        (SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = 'tabmate'),
        has_database_privilege(current_database(), 'CREATE'))"""
    try:
        db = await asyncpg.connect(url, timeout=_POSTGRES_SECONDS, statement_cache_size=0)
        try:
            allowed = await db.fetchval(may_write, timeout=_POSTGRES_SECONDS)
        finally:
            db.terminate()
    except asyncpg.InvalidAuthorizationSpecificationError:
        return fault(f"Postgres at {place(url)} refused the user name or password. Correct MEMORY_DATABASE_URL.")
    except asyncpg.PostgresError as error:
        return fault(f"Postgres at {place(url)} said: {error}. Correct MEMORY_DATABASE_URL.")
    except ValueError:  # its message may quote a piece of the password
        return fault("MEMORY_DATABASE_URL is not a valid address. In a password, write / ? # @ as %2F %3F %23 %40.")
    except (OSError, asyncpg.InterfaceError):
        return fault("The Postgres in MEMORY_DATABASE_URL cannot be reached. Start it, or correct the address.")
    if not allowed:
        return fault(f"This user cannot use or create the schema `tabmate` in {place(url)}. Grant it that right.")
    return ok(f"Kept in Postgres, at {place(url)}.")
