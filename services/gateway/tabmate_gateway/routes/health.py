"""Probes for an orchestrator, and the model's state for a person."""

import asyncio
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from tabmate.errors import Unavailable
from tabmate.stores.local_model import NOT_RUNNING, find_local_model
from tabmate.stores.provider_health import ProviderHealth
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway

probes = APIRouter(tags=["Health"])
router = signed_in_router("Health")


class ModelStatus(BaseModel):
    provider: Literal["azure", "compatible", "openrouter", "openai", "local"]
    name: str
    state: Literal["downloading", "loading", "ready", "failed"]
    detail: str = Field("", description="A sentence, such as the download's progress.")


@probes.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@probes.get("/readyz")
async def ready(gateway: Gateway) -> dict[str, str]:
    """Redis answers too."""
    try:
        async with asyncio.timeout(2):
            await gateway.redis.ping()
    except TimeoutError:
        raise Unavailable("The copilot's Redis does not answer.") from None
    return {"status": "ok"}


@router.get("/model")
async def model(gateway: Gateway, caller: ChatCaller) -> ModelStatus:
    """Which model answers, and whether it can. A provider has `failed` from a failed call until one works."""
    if provider := gateway.settings.provider:
        failure = await ProviderHealth(gateway.redis, gateway.keys).failure()
        state: Literal["failed", "ready"] = "failed" if failure else "ready"
        return ModelStatus(provider=provider.kind, name=provider.models[0], state=state, detail=failure)
    if local := await find_local_model(gateway.redis, gateway.keys):
        return ModelStatus(provider="local", name=local.name, state=local.state, detail=local.detail)
    return ModelStatus(provider="local", name="", state="failed", detail=NOT_RUNNING)
