"""Where model calls go: the provider in the settings, or wherever the local model now listens."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from openai import AsyncOpenAI
from redis.asyncio import Redis

from tabmate.errors import TabmateError
from tabmate.runtime.clients import openai_client
from tabmate.runtime.settings import Provider
from tabmate.stores.keys import Keys
from tabmate.stores.local_model import ANNOUNCEMENT_SECONDS, NOT_RUNNING, LocalModel, find_local_model
from tabmate_llm_worker.model.quirks import HOSTED, LOCAL

Notify = Callable[[str], None]
"""Is told how far a download is, if a call has to wait for one."""


@dataclass(frozen=True)
class Endpoint:
    client: AsyncOpenAI
    models: tuple[str, ...]


class Hosted:
    profile = HOSTED

    def __init__(self, provider: Provider) -> None:
        self.client = openai_client(provider)
        self._endpoint = Endpoint(self.client, provider.models)

    async def endpoint(self, notify: Notify) -> Endpoint:
        return self._endpoint


class Local:
    profile = LOCAL

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self.client = openai_client(Provider("compatible", "http://localhost", "", ()))
        self._redis, self._keys = redis, keys

    async def endpoint(self, notify: Notify) -> Endpoint:
        model = await self._ready(notify)
        return Endpoint(self.client.with_options(base_url=model.url, api_key=model.api_key), (model.name,))

    async def _ready(self, notify: Notify) -> LocalModel:
        seen, told = time.monotonic(), False
        while True:
            if model := await find_local_model(self._redis, self._keys):
                seen = time.monotonic()
                if model.state == "ready":
                    return model
                if model.state == "failed":
                    raise TabmateError(model.detail)
                if model.state == "downloading" and not told:
                    notify(model.detail)
                    told = True
            elif time.monotonic() - seen > ANNOUNCEMENT_SECONDS:
                raise TabmateError(NOT_RUNNING)
            await asyncio.sleep(0.5)
