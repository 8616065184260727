"""A request as one model wants it, given what is known of that model's quirks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tabmate.runtime.settings import Settings
from tabmate_llm_worker.model import completions, responses
from tabmate_llm_worker.model.endpoints import Endpoint
from tabmate_llm_worker.model.profiles import Profile
from tabmate_llm_worker.model.quirks import LEFT_OUT, Quirk
from tabmate_llm_worker.model.replies import Message, Request, estimate_tokens
from tabmate_llm_worker.model.schemas import Declaration, acceptable, name_of

_THINKING_STALL_SECONDS = 300
_LITTLE_THINKING_TOKENS = 4000
_AZURE_VERSION_FOR_REASONING = "2025-04-01-preview"


@dataclass(frozen=True)
class ModelCall:
    model: str
    uses_responses: bool
    query: dict[str, str]
    body: dict[str, Any]
    tools: Sequence[Declaration]
    quirks: Collection[Quirk]
    stall_seconds: float
    answer_tokens: int | None
    """Set when the provider's limit is higher, to leave room for thinking, so that the answer's is ours to keep."""
    stop: str | Sequence[str] | None
    """A caller's stop sequences, if the provider is not given them."""
    asked: str
    """The last of the user's messages."""

    @property
    def prompt_tokens(self) -> int:
        """An estimate."""
        return estimate_tokens([self.body.get("messages") or self.body["input"], self.body.get("tools")])


def prepare(
    request: Request, model: str, quirks: Collection[Quirk], endpoint: Endpoint, profile: Profile, settings: Settings
) -> ModelCall:
    request = replace(request, messages=[_with_own_reasoning(one, model, quirks) for one in request.messages])
    uses_responses = _uses_responses(request, quirks, endpoint)
    api = responses if uses_responses else completions
    tools = _tools(request, quirks)

    answer_tokens = min(settings.max_tokens, request.sampling.get("max_tokens", settings.max_tokens))
    max_tokens = answer_tokens + _thinking_tokens(quirks, profile)
    if uses_responses:
        max_tokens = max(max_tokens, responses.FEWEST_TOKENS)

    adapted = replace(request, tools=tools, sampling=_sampling(request, quirks, settings))
    body = {"model": model, **api.request_body(adapted, max_tokens, quirks)}
    if tools and request.forced_tool:
        body["tool_choice"] = "required"
    if tools and not profile.parallel_calls:
        body["parallel_tool_calls"] = False
    for quirk, parameter in LEFT_OUT.items():
        if quirk in quirks:
            body.pop(parameter, None)

    query = {}
    if endpoint.azure_version and (uses_responses or Quirk.NEWER_AZURE_VERSION in quirks):
        query["api-version"] = max(endpoint.azure_version, _AZURE_VERSION_FOR_REASONING)
    usual_stall = max(profile.stall_seconds, _THINKING_STALL_SECONDS if Quirk.THINKS in quirks else 0)
    return ModelCall(
        model=model,
        uses_responses=uses_responses,
        query=query,
        body=body,
        tools=tools,
        quirks=quirks,
        stall_seconds=settings.model_timeout or usual_stall,
        answer_tokens=answer_tokens if max_tokens > answer_tokens else None,
        stop=None if "stop" in body else request.sampling.get("stop"),
        asked=next((one["content"] for one in reversed(request.messages) if one["role"] == "user"), ""),
    )


def _with_own_reasoning(message: Message, model: str, quirks: Collection[Quirk]) -> Message:
    """Reasoning is signed or encrypted for the model that wrote it, so a fallback does not get it."""
    reasoning = message.get("reasoning")
    if reasoning is None or (reasoning.get("model") == model and Quirk.NO_REASONING_BACK not in quirks):
        return message
    return {name: value for name, value in message.items() if name != "reasoning"}


def _uses_responses(request: Request, quirks: Collection[Quirk], endpoint: Endpoint) -> bool:
    if Quirk.NO_RESPONSES_API in quirks:
        return False
    # A worker that takes over an answer has not seen the refusal that made the last one switch.
    began_there = any("outline" in message.get("reasoning", ()) for message in request.messages)
    return endpoint.prefers_responses or Quirk.RESPONSES_API in quirks or began_there


def _tools(request: Request, quirks: Collection[Quirk]) -> list[Declaration]:
    if Quirk.NO_TOOLS in quirks:
        return []
    if request.forced_tool:  # not every server takes a named choice
        return acceptable([tool for tool in request.tools if name_of(tool) == request.forced_tool])
    return acceptable(request.tools)


def _thinking_tokens(quirks: Collection[Quirk], profile: Profile) -> int:
    if Quirk.THINKS not in quirks or Quirk.NO_ROOM_TO_THINK in quirks:
        return 0
    if Quirk.LITTLE_ROOM_TO_THINK in quirks:
        return min(profile.thinking_tokens, _LITTLE_THINKING_TOKENS)
    return profile.thinking_tokens


def _sampling(request: Request, quirks: Collection[Quirk], settings: Settings) -> dict[str, Any]:
    sampling = {"temperature": settings.temperature, **request.sampling}
    sampling.pop("max_tokens", None)
    if Quirk.TEMPERATURE_OR_TOP_P in quirks and "top_p" in sampling:
        del sampling["top_p" if "temperature" in request.sampling else "temperature"]  # the caller's own choice stays
    return sampling
