"""The context that Ollama gives a model. It cuts a longer prompt without a word, where other servers refuse it."""

import asyncio
import time
from contextlib import suppress

import openai
from pydantic import BaseModel

_ANSWER_SECONDS = 3
_LOAD_SECONDS = 300
_BELIEVED_SECONDS = 60  # Ollama may be started again with another context
_NO_ANSWER = (openai.OpenAIError, ValueError)


class _Loaded(BaseModel):
    name: str
    context_length: int


class _Running(BaseModel):
    models: list[_Loaded]


class Contexts:
    def __init__(self, client: openai.AsyncOpenAI) -> None:
        self._client = client
        self._api = str(client.base_url).rstrip("/").removesuffix("/v1") + "/api"
        self._known: dict[str, tuple[float, int | None]] = {}
        self._asking = asyncio.Lock()

    async def of(self, model: str) -> int | None:
        """In tokens. None from any other server."""
        async with self._asking:
            until, tokens = self._known.get(model, (0, None))
            if time.monotonic() >= until:
                tokens = await self._ask(model)
                self._known[model] = time.monotonic() + _BELIEVED_SECONDS, tokens
            return tokens

    async def _ask(self, model: str) -> int | None:
        """Only a loaded model has a context. A request with no prompt loads it, as the question was about to."""
        with suppress(*_NO_ANSWER):
            if tokens := await self._if_loaded(model):
                return tokens
            await self._client.post(
                f"{self._api}/generate", body={"model": model}, cast_to=object, options={"timeout": _LOAD_SECONDS}
            )
            return await self._if_loaded(model)
        return None

    async def _if_loaded(self, model: str) -> int | None:
        reply = await self._client.get(f"{self._api}/ps", cast_to=object, options={"timeout": _ANSWER_SECONDS})
        names = model.lower(), f"{model.lower()}:latest"
        loaded = _Running.model_validate(reply).models
        return next((one.context_length for one in loaded if one.name.lower() in names), None)
