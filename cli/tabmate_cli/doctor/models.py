"""The chat model, speech and embeddings. Each API gets one small, real request."""

import asyncio
import io
import wave
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from importlib.util import find_spec

import openai

from tabmate.errors import TabmateError
from tabmate.runtime.clients import openai_client
from tabmate.runtime.downloads import NO_LOCAL_EXTRA
from tabmate.runtime.settings import Provider, Settings
from tabmate_cli.doctor.findings import Finding, fault, note, ok, place, warnings_logged
from tabmate_llm_worker.model.chat import Chat
from tabmate_llm_worker.model.endpoints import Hosted
from tabmate_llm_worker.model.replies import Meter, Request, TextSink
from tabmate_llm_worker.search.embedders import ApiEmbedder, LocalEmbedder
from tabmate_model.engine import llama_cpp
from tabmate_model.service import NO_MODEL, has_engine
from tabmate_model.weights import candidates
from tabmate_transcriber.api import WhisperApi
from tabmate_transcriber.audio import SAMPLE_RATE, decode
from tabmate_transcriber.engine import NoSpeechApi
from tabmate_transcriber.local import DEFAULT_MODEL
from tabmate_transcriber.transcriber import speech_provider

_SECONDS = 30
_GREETING = Request([{"role": "user", "content": "Say OK."}], sampling={"max_tokens": 16})


async def check_model(settings: Settings) -> AsyncIterator[Finding]:
    if provider := settings.provider:
        for model in provider.models:
            yield await _hosted_model(settings, provider, model)
        return
    if name := settings.model_name or settings.model:
        yield note(f"The model {name} is not used, since no key or address is set. Set one, such as OPENAI_API_KEY.")
    choices = candidates(settings.local_model)
    if not has_engine():
        yield fault(NO_MODEL)
        return
    llama_cpp()
    yield ok(f"No provider is set, so {', or else '.join(weights.name for weights in choices)} runs on this machine.")


async def _hosted_model(settings: Settings, provider: Provider, model: str) -> Finding:
    source, where = Hosted(replace(provider, models=(model,))), f"{model} at {place(provider.base_url)}"
    key = "OPENROUTER_API_KEY" if provider.kind == "openrouter" else "OPENAI_API_KEY"
    async with source.client:
        try:
            async with asyncio.timeout(_SECONDS):
                await Chat(source, settings).reply(_GREETING, Meter(), TextSink())
            return ok(f"{where} answers.")
        except TimeoutError:
            return fault(f"{where} did not answer in {_SECONDS} s. If it was still loading, run this again.")
        except TabmateError as error:
            sentence, status = error.message.removesuffix(" Try again shortly."), getattr(error.__cause__, "status", 0)
        if status == 401:
            advice = f"Put a valid key in {key}."
        elif status in (402, 429) or status >= 500:
            advice = "Look at the account and the provider's status, or name other models in FALLBACK_MODELS."
        elif status:
            advice = f"Correct {_naming(settings, provider, model)}.{await _hint(source.client, provider, model)}"
        elif provider.kind in ("azure", "compatible"):
            advice = "Check that the server runs, and that OPENAI_API_BASE is its API's address."
        else:
            advice = "Check this machine's network and proxy."
    return fault(f"{where}: {sentence} {advice}")


def _naming(settings: Settings, provider: Provider, model: str) -> str:
    """The settings that chose this model."""
    if model != provider.models[0]:
        return "FALLBACK_MODELS"
    if provider.kind == "azure":
        return "AZURE_DEPLOYMENT_NAME or OPENAI_API_VERSION"
    return "MODEL" if model == settings.model else "MODEL_NAME"


async def _hint(client: openai.AsyncOpenAI, provider: Provider, model: str) -> str:
    if provider.kind == "azure":  # it lists models, where a deployment's name is wanted
        return ""
    with suppress(openai.OpenAIError, ValueError, TypeError, AttributeError):  # the last three: not OpenAI's form
        offered = [str(one.id) for one in (await client.models.list(timeout=5)).data]
        if model in offered:
            return ""
        if nearest := get_close_matches(model, offered, n=3, cutoff=0):
            return f" The nearest names that it offers: {', '.join(nearest)}."
    return "" if provider.base_url.endswith("/v1") else " Or OPENAI_API_BASE is wrong: as a rule it ends in /v1."


async def check_speech(settings: Settings) -> AsyncIterator[Finding]:
    with warnings_logged() as warnings:
        provider = speech_provider(settings)
    for warning in warnings:
        yield note(warning)
    if provider:
        where, api = f"{provider.models[0]} at {place(provider.base_url)}", WhisperApi(provider, ())
        try:
            async with asyncio.timeout(_SECONDS):
                await api.transcribe(decode(_one_quiet_second()), ())
            yield ok(f"{where} answers.")
            return
        except (TabmateError, TimeoutError) as error:
            borrowed = settings.transcriber == "auto" and not settings.openai_whisper_api_base
            if not (isinstance(error, NoSpeechApi) and borrowed and provider.kind == "compatible"):
                advice = (
                    "Correct OPENAI_WHISPER_API_BASE, OPENAI_WHISPER_API_KEY or the model, or set TRANSCRIBER=local."
                )
                yield fault(f"{where}: {str(error) or 'No answer in time.'} {advice}")
                return
        finally:
            await api.close()
    if find_spec("faster_whisper"):
        yield ok(f"{settings.whisper_model or DEFAULT_MODEL} runs on this machine.")
    else:
        lack = fault if settings.transcriber == "local" else note
        yield lack(f"Speech cannot be transcribed. Set OPENAI_WHISPER_API_KEY, or use local Whisper. {NO_LOCAL_EXTRA}")


def _one_quiet_second() -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, SAMPLE_RATE, SAMPLE_RATE, "NONE", ""))
        sound.writeframes(bytes(2 * SAMPLE_RATE))
    return file.getvalue()


async def check_embeddings(settings: Settings) -> AsyncIterator[Finding]:
    if not settings.memory_enabled or settings.embeddings == "none":
        return
    if settings.embeddings == "local":
        if find_spec("onnxruntime"):
            yield ok(f"Embeddings come from {LocalEmbedder.model}, on this machine.")
        else:
            yield note(f"Memories are found by words alone. Set EMBEDDINGS=api, or embed locally. {NO_LOCAL_EXTRA}")
    elif not settings.provider:
        yield fault("EMBEDDINGS=api needs a provider. Set one, or set EMBEDDINGS=local.")
    else:
        where = f"{settings.embeddings_model} at {place(settings.provider.base_url)}"
        async with openai_client(settings.provider) as client:
            try:
                await ApiEmbedder(client, settings.embeddings_model).embed(["Hello"])
                yield ok(f"Embeddings come from {where}.")
            except (openai.OpenAIError, ValueError, TypeError, AttributeError):
                yield fault(f"{where} gives no embeddings. Correct EMBEDDINGS_MODEL, or set EMBEDDINGS=local.")
