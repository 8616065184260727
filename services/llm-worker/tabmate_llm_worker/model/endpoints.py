"""Where model calls go: the provider in the settings, or wherever the local model now listens."""

import asyncio
import time
from dataclasses import dataclass

from openai import AsyncOpenAI
from redis.asyncio import Redis

from tabmate.errors import TabmateError
from tabmate.runtime.clients import openai_client
from tabmate.runtime.settings import Provider
from tabmate.stores.keys import Keys
from tabmate.stores.local_model import ANNOUNCEMENT_SECONDS, NOT_RUNNING, LocalModel, find_local_model
from tabmate_llm_worker.model.ollama import Contexts
from tabmate_llm_worker.model.profiles import HOSTED, LOCAL
from tabmate_llm_worker.model.replies import Notify


@dataclass(frozen=True)
class Endpoint:
    client: AsyncOpenAI
    models: tuple[str, ...]
    prefers_responses: bool = False
    azure_version: str | None = None
    """Set for Azure's dated API."""
    contexts: Contexts | None = None
    """Set for a server that may be Ollama."""


class Hosted:
    profile = HOSTED

    def __init__(self, provider: Provider) -> None:
        self.client = openai_client(provider)
        self.contexts = Contexts(self.client) if provider.kind == "compatible" else None
        self._endpoint = Endpoint(
            self.client, provider.models, provider.prefers_responses, provider.api_version, self.contexts
        )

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
        last_seen = time.monotonic()
        notified = False
        while True:
            if model := await find_local_model(self._redis, self._keys):
                last_seen = time.monotonic()
                if model.state == "ready":
                    return model
                if model.state == "failed":
                    raise TabmateError(model.detail)
                if model.state == "downloading" and not notified:
                    notify(model.detail)
                    notified = True
            elif time.monotonic() - last_seen > ANNOUNCEMENT_SECONDS:
                raise TabmateError(NOT_RUNNING)
            await asyncio.sleep(0.5)
