"""Speech and embeddings. Each API gets one small, real request."""

import asyncio
import io
import wave
from collections.abc import AsyncIterator
from importlib.util import find_spec

import openai

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.errors import TabmateError
from tabmate.runtime.clients import openai_client
from tabmate.runtime.downloads import NO_LOCAL_EXTRA
from tabmate.runtime.settings import Settings
from tabmate_cli.doctor.findings import Finding, fault, note, ok, place, warnings_logged
from tabmate_cli.doctor.shutdowns import check_shutdown
from tabmate_llm_worker.knowledge.files import knowledge_folder
from tabmate_llm_worker.search.embedders import ApiEmbedder, LocalEmbedder
from tabmate_transcriber.api import SpeechApi
from tabmate_transcriber.audio import SAMPLE_RATE, decode
from tabmate_transcriber.engine import NoSpeechApi
from tabmate_transcriber.local import DEFAULT_MODEL
from tabmate_transcriber.transcriber import is_only_a_guess, speech_provider

_SECONDS = 30


async def check_speech(settings: Settings) -> AsyncIterator[Finding]:
    with warnings_logged() as warnings:
        provider = speech_provider(settings)
    for warning in warnings:
        yield note(warning)
    if provider:
        api = SpeechApi(provider, ())
        address = place(provider.base_url)
        try:
            async with asyncio.timeout(_SECONDS):
                await api.transcribe(decode(_one_quiet_second()), ())
            yield ok(f"{api.model} at {address} answers.")
            async for finding in check_shutdown(provider, api.model, "WHISPER_MODEL"):
                yield finding
            return
        except (TabmateError, TimeoutError) as error:
            if not (isinstance(error, NoSpeechApi) and is_only_a_guess(provider, settings)):
                advice = (
                    "Correct OPENAI_WHISPER_API_BASE, OPENAI_WHISPER_API_KEY or the model, or set TRANSCRIBER=local."
                )
                yield fault(f"{api.model} at {address}: {str(error) or 'No answer in time.'} {advice}")
                return
        finally:
            await api.close()
    if find_spec("faster_whisper"):
        yield ok(f"{settings.whisper_model or DEFAULT_MODEL} runs on this machine.")
    else:
        level = fault if settings.transcriber == "local" else note
        yield level(f"Speech cannot be transcribed. Set OPENAI_WHISPER_API_KEY, or use local Whisper. {NO_LOCAL_EXTRA}")


def _one_quiet_second() -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, SAMPLE_RATE, SAMPLE_RATE, "NONE", ""))
        sound.writeframes(bytes(2 * SAMPLE_RATE))
    return file.getvalue()


async def check_embeddings(settings: Settings) -> AsyncIterator[Finding]:
    searches = settings.memory_enabled or not settings.provider or knowledge_folder(load_agent_folder(settings).path)
    if not searches or settings.embeddings == "none":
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
        async for finding in check_shutdown(settings.provider, settings.embeddings_model, "EMBEDDINGS_MODEL"):
            yield finding
