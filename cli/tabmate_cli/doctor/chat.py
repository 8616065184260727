"""The chat model. Each model is sent the request that the agent would send, with its prompt and its tools."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from difflib import get_close_matches

from tabmate.errors import TabmateError
from tabmate.runtime.settings import Provider, Settings
from tabmate_cli.doctor.agent_request import agent_request
from tabmate_cli.doctor.findings import Finding, fault, note, ok, place
from tabmate_cli.doctor.shutdowns import check_shutdown, listed_models
from tabmate_llm_worker.model.chat import Chat
from tabmate_llm_worker.model.endpoints import Hosted
from tabmate_llm_worker.model.failures import CallFailed, ContextTooLong
from tabmate_llm_worker.model.quirks import Quirk
from tabmate_llm_worker.model.replies import Meter, Request, TextSink, assistant_message
from tabmate_llm_worker.prompt import tool_message
from tabmate_model.engine import llama_cpp
from tabmate_model.service import NO_MODEL, has_engine
from tabmate_model.weights import candidates

_SECONDS = 60
_TOKENS_BESIDE_HISTORY = 6000  # the prompt, the tools, a tool's result and the answer


async def check_model(settings: Settings) -> AsyncIterator[Finding]:
    provider = settings.provider
    if provider is None:
        async for finding in _check_local_model(settings):
            yield finding
        return
    request = await agent_request(settings)
    for model in provider.models:
        async for finding in _check_hosted_model(settings, provider, model, request):
            yield finding
        async for finding in check_shutdown(provider, model, _naming(settings, provider, model)):
            yield finding


async def _check_local_model(settings: Settings) -> AsyncIterator[Finding]:
    if name := settings.model_name or settings.model:
        yield note(f"The model {name} is not used, since no key or address is set. Set one, such as OPENAI_API_KEY.")
    choices = candidates(settings.local_model)
    if not has_engine():
        yield fault(NO_MODEL)
        return
    llama_cpp()
    yield ok(f"No provider is set, so {', or else '.join(weights.name for weights in choices)} runs on this machine.")


async def _check_hosted_model(
    settings: Settings, provider: Provider, model: str, request: Request
) -> AsyncIterator[Finding]:
    source = Hosted(replace(provider, models=(model,)))
    chat = Chat(source, settings)
    where = f"{model} at {place(provider.base_url)}"
    try:
        async with source.client, asyncio.timeout(_SECONDS):
            await _converse(chat, request)
            context = await source.contexts.of(model) if source.contexts else None
    except TimeoutError:
        yield fault(f"{where} did not answer in {_SECONDS} s. If it was still loading, run this again.")
        return
    except TabmateError as error:
        yield fault(f"{where}: {await _explain(error, settings, provider, model)}")
        return

    yield ok(f"{where} answers.")
    learnt = chat.learnt[model]
    if learnt.has_refused_all_tools:
        yield fault(f"{where} refuses tools, so it would answer without any. Choose a model that takes them.")
    for tool in sorted(learnt.refused_tools.current()):
        yield note(f"{where} refuses the schema of the tool {tool}, which is left out. Simplify its parameters.")
    for finding in _about_context(settings, model, context, Quirk.CUTS_LONG_PROMPTS in learnt.quirks.current()):
        yield finding


async def _converse(chat: Chat, request: Request) -> None:
    """Some providers refuse only the request that carries a tool's result. No tool is run."""
    reply = await chat.reply(request, Meter(), TextSink())
    if reply.calls:
        results = [tool_message(call.id, "It is noon.") for call in reply.calls]
        messages = [*request.messages, assistant_message(reply.text, reply.calls, reply.reasoning), *results]
        await chat.reply(replace(request, messages=messages), Meter(), TextSink())


async def _explain(error: TabmateError, settings: Settings, provider: Provider, model: str) -> str:
    if isinstance(error, ContextTooLong):
        return "The agent's prompt and tools alone are more than it can read. Shorten them, or raise its context."
    sentence = error.message.removesuffix(" Try again shortly.")
    failure = error.__cause__
    if not (isinstance(failure, CallFailed) and failure.status):
        if provider.kind in ("azure", "compatible"):
            return f"{sentence} Check that the server runs, and that OPENAI_API_BASE is its API's address."
        return f"{sentence} Check this machine's network and proxy."

    if failure.code:
        sentence += f" Its code is {failure.code}."
    if failure.parameter:
        sentence += f" It names the parameter {failure.parameter}."
    if failure.status == 401:
        key = "OPENROUTER_API_KEY" if provider.kind == "openrouter" else "OPENAI_API_KEY"
        return f"{sentence} Put a valid key in {key}."
    if failure.status in (402, 429) or failure.status >= 500:
        return f"{sentence} Look at the account and the provider's status, or name other models in FALLBACK_MODELS."
    return f"{sentence} Correct {_naming(settings, provider, model)}.{await _hint(provider, model)}"


def _naming(settings: Settings, provider: Provider, model: str) -> str:
    """The settings that chose this model."""
    if model != provider.models[0]:
        return "FALLBACK_MODELS"
    if provider.kind == "azure":
        return "AZURE_DEPLOYMENT_NAME or OPENAI_API_VERSION" if provider.api_version else "AZURE_DEPLOYMENT_NAME"
    return "MODEL" if model == settings.model else "MODEL_NAME"


async def _hint(provider: Provider, model: str) -> str:
    if provider.kind == "azure":  # it lists models, where a deployment's name is wanted
        return ""
    offered = await listed_models(provider)
    if model in offered:
        return ""
    if offered:
        return f" The nearest names that it offers: {', '.join(get_close_matches(model, offered, n=3, cutoff=0))}."
    return "" if provider.base_url.endswith("/v1") else " Or OPENAI_API_BASE is wrong: as a rule it ends in /v1."


def _about_context(settings: Settings, model: str, context: int | None, was_cut: bool) -> Iterator[Finding]:
    needed = settings.history_tokens + _TOKENS_BESIDE_HISTORY
    advice = f"Start Ollama with OLLAMA_CONTEXT_LENGTH={needed} or more."
    if context and context < needed:
        yield note(f"Ollama gives {model} a context of {context:,} tokens, so prompts are trimmed to fit. {advice}")
    elif was_cut and not context:
        yield note(f"The server seems to cut long prompts, and does not say how much {model} can read. {advice}")
