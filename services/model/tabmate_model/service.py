"""The model process: fetch the weights, load them, serve, and all along tell the other services how far it is."""

import asyncio
import os
import secrets
import socket
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.errors import SetupError, Unavailable
from tabmate.runtime.connection import connect
from tabmate.runtime.downloads import NO_LOCAL_EXTRA
from tabmate.runtime.ports import EVERY_ADDRESS, claimable_port, http_url
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate.stores.local_model import ANNOUNCEMENT_SECONDS, LocalModel, announce_local_model
from tabmate_model.engine import start_engine
from tabmate_model.weights import Weights, candidates, fetch_first

log = structlog.get_logger()

NO_MODEL = f"No model provider is set, such as OPENAI_API_KEY. {NO_LOCAL_EXTRA}"
_RETRY_SECONDS = 60


def has_engine() -> bool:
    return find_spec("xllamacpp") is not None


async def run_model(settings: Settings, host: str, port: int) -> None:
    choices = candidates(settings.local_model)
    claimable_port(host, port)
    key_file = settings.data_dir / "local-model.key"
    model = LocalModel(
        name=choices[0].name,
        state="downloading",
        detail="Looking for the local model.",
        url="",
        api_key=_api_key(key_file),
    )
    async with connect(settings) as redis:
        status = _Status(redis, Keys(settings.agent_name), model)
        renewing = asyncio.create_task(status.keep_announcing())
        try:
            if has_engine():
                weights, file = await _fetch(choices, status)
                await status.announce(name=weights.name, state="loading", detail=f"Loading {weights.name}.")
                port = claimable_port(host, port)
                _engine = start_engine(weights, file, host, port, model.api_key)  # serves until this function ends
                # Listening on every address means that the workers are on other hosts, as in compose.
                url = http_url(socket.gethostname() if host in EVERY_ADDRESS else host, port) + "/v1"
                await status.announce(state="ready", detail="", url=url)
                log.info(f"The local model {weights.name} is ready.", url=url, key_file=str(key_file))
            else:
                # Staying up lets the sidebar and the console say this, where the user is looking.
                log.error(NO_MODEL)
                await status.announce(state="failed", detail=NO_MODEL)
            await renewing
        except SetupError as error:
            await status.announce(state="failed", detail=error.message)
            raise
        finally:
            renewing.cancel()


class _Status:
    def __init__(self, redis: Redis, keys: Keys, model: LocalModel) -> None:
        self._redis = redis
        self._keys = keys
        self._model = model
        self._in_order = asyncio.Lock()

    def update(self, **changes: object) -> None:
        self._model = self._model.model_copy(update=changes)

    async def announce(self, **changes: object) -> None:
        self.update(**changes)
        async with self._in_order:
            with suppress(RedisError):  # the model serves with or without Redis
                await announce_local_model(self._redis, self._keys, self._model)

    async def keep_announcing(self) -> None:
        while True:
            await self.announce()
            await asyncio.sleep(ANNOUNCEMENT_SECONDS / 5)


async def _fetch(choices: list[Weights], status: _Status) -> tuple[Weights, Path]:
    def on_progress(weights: Weights, sentence: str) -> None:
        status.update(name=weights.name, state="downloading", detail=sentence)

    while True:
        try:
            return await asyncio.to_thread(fetch_first, choices, on_progress)
        except Unavailable as error:
            detail = f"{error.message} Tabmate tries again every minute; or set a provider, or LOCAL_MODEL."
            log.error(detail)
            await status.announce(state="failed", detail=detail)
            await asyncio.sleep(_RETRY_SECONDS)


def _api_key(file: Path) -> str:
    """A random key, kept in a file that only this user can read, so that other clients of theirs can use the model."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "r+") as stored:
            key = stored.read().strip()
            if not key:
                key = secrets.token_urlsafe(32)
                stored.write(key)
    except OSError as error:
        raise SetupError(f"DATA_DIR: {error.filename} cannot be written: {error.strerror}.") from None
    return key
