"""The models that a provider lists, and the dates on which it will shut them down."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

import openai

from tabmate.runtime.clients import openai_client
from tabmate.runtime.settings import Provider
from tabmate_cli.doctor.findings import Finding, fault, note

_SECONDS = 5
_NO_ANSWER = (openai.OpenAIError, ValueError, TypeError, AttributeError)  # the last three: not OpenAI's form
_DATE_FIELDS = ("shutdown_date", "expiration_date")  # OpenAI's and OpenRouter's


async def listed_models(provider: Provider) -> dict[str, Any]:
    """By name. Empty if the provider does not say."""
    async with openai_client(provider) as client:
        with suppress(*_NO_ANSWER):
            listing = await client.models.list(timeout=_SECONDS)
            return {str(model.id): model for model in listing.data}
    return {}


async def check_shutdown(provider: Provider, model: str, setting: str) -> AsyncIterator[Finding]:
    day = await _shutdown_date(provider, model)
    if day is None:
        return
    if day > datetime.now(UTC).date():
        yield note(f"{model} will be shut down on {day}. Name another model in {setting} before then.")
    else:
        yield fault(f"{model} has passed its shutdown date, {day}. Name another model in {setting}.")


async def _shutdown_date(provider: Provider, model: str) -> date | None:
    entry = (await listed_models(provider)).get(model)
    if entry is None:  # an alias may be left out of the list
        async with openai_client(provider) as client:
            with suppress(*_NO_ANSWER):
                entry = await client.models.retrieve(model, timeout=_SECONDS)
    for name in _DATE_FIELDS:
        with suppress(ValueError):
            return date.fromisoformat(str(getattr(entry, name, ""))[:10])
    return None
