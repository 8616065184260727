"""How `tabmate serve model` tells the other services where it listens and how far it is."""

from typing import Literal

from pydantic import BaseModel, Field
from redis.asyncio import Redis

from tabmate.stores.keys import Keys

NOT_RUNNING = "No model is set up. Set a provider's key, such as OPENAI_API_KEY, or run `tabmate serve model`."
ANNOUNCEMENT_SECONDS = 10
_LOADING_SECONDS = 180  # the process can renew nothing while llama.cpp loads the weights


class LocalModel(BaseModel, frozen=True):
    version: Literal[1] = 1
    name: str
    state: Literal["downloading", "loading", "ready", "failed"]
    detail: str = ""
    """A sentence for the user, such as the download's progress or the cause of a failure."""
    url: str
    """An OpenAI base URL. It answers once the state is `ready`."""
    api_key: str = Field(repr=False)


async def find_local_model(redis: Redis, keys: Keys) -> LocalModel | None:
    """The running local model, if there is one. Its address and key change when it restarts, so keep neither."""
    stored = await redis.get(keys.local_model)
    return LocalModel.model_validate_json(stored) if stored else None


async def announce_local_model(redis: Redis, keys: Keys, model: LocalModel) -> None:
    seconds = _LOADING_SECONDS if model.state == "loading" else ANNOUNCEMENT_SECONDS
    await redis.set(keys.local_model, model.model_dump_json(), ex=seconds)
