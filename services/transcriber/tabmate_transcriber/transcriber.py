"""Audio in, text out, by the engine that the settings choose."""

import asyncio
from collections.abc import Sequence
from typing import Self

import structlog

from tabmate.errors import SetupError
from tabmate.runtime.settings import AZURE_API_VERSION, OPENAI_URL, Provider, Settings, is_azure_resource, is_openai
from tabmate_transcriber.audio import Recording, decode
from tabmate_transcriber.engine import Engine, NoSpeechApi
from tabmate_transcriber.local import LocalWhisper

log = structlog.get_logger()

DEFAULT_API_MODEL = "gpt-transcribe"
_WHISPER_ALIAS = "whisper-1"  # the name under which many other servers offer their own model


class Transcriber:
    def __init__(self, settings: Settings, vocabulary: Sequence[str] = ()) -> None:
        self._local = LocalWhisper(settings.whisper_model, vocabulary)
        self._api: Engine | None = None
        provider = speech_provider(settings)
        if provider:
            from tabmate_transcriber.api import SpeechApi  # the SDK is memory that local speech does not need

            self._api = SpeechApi(provider, vocabulary)
        self._engine = self._api or self._local
        self._may_fall_back = provider is not None and is_only_a_guess(provider, settings)
        log.info("Speech engine chosen.", engine=provider.kind if provider else "local")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._local.close()
        if self._api:
            await self._api.close()

    async def transcribe(self, audio: bytes, locales: Sequence[str] = ()) -> str:
        """What is said in one recording; "" for silence."""
        recording = await asyncio.to_thread(_audible, audio)
        if recording is None:
            return ""
        try:
            text = await self._engine.transcribe(recording, locales)
        except NoSpeechApi:
            if not self._may_fall_back:
                raise
            log.info("The chat server has no speech API, so local Whisper takes over.")
            self._engine = self._local
            return await self._local.transcribe(recording, locales)
        if self._engine is self._api:
            self._may_fall_back = False  # from now on, a missing route is an outage
        return text


def _audible(audio: bytes) -> Recording | None:
    recording = decode(audio)
    return None if recording.silent else recording


def is_only_a_guess(provider: Provider, settings: Settings) -> bool:
    """Whether this is a compatible chat server, which shows only when it is tried whether it also takes speech."""
    return provider.kind == "compatible" and settings.transcriber == "auto" and not settings.openai_whisper_api_base


def speech_provider(settings: Settings) -> Provider | None:
    """The speech API that the settings choose, or None for local Whisper."""
    provider = _chosen_provider(settings)
    return provider and settings.with_headers(provider)


def _chosen_provider(settings: Settings) -> Provider | None:
    if settings.transcriber == "local":
        return None
    api_required = settings.transcriber == "api"
    chat_kind = settings.provider.kind if settings.provider else None
    base = settings.openai_whisper_api_base or settings.openai_api_base
    key = _key_for(base or OPENAI_URL, settings)
    model = settings.whisper_model or DEFAULT_API_MODEL

    if base and settings.azure_whisper_deployment_name:
        version = settings.openai_whisper_api_version or settings.openai_api_version or AZURE_API_VERSION
        return Provider("azure", base, key, (settings.azure_whisper_deployment_name,), version)
    if settings.azure_whisper_deployment_name:
        missing = "AZURE_WHISPER_DEPLOYMENT_NAME needs the resource's address in OPENAI_WHISPER_API_BASE."
    elif base and (is_azure_resource(base) or (chat_kind == "azure" and base == settings.openai_api_base)):
        missing = "Whisper on Azure needs a deployment of its own in AZURE_WHISPER_DEPLOYMENT_NAME."
    elif _is_key_without_host(settings):
        missing = f"OPENAI_WHISPER_API_KEY needs its address in OPENAI_WHISPER_API_BASE, such as {OPENAI_URL}."
    elif base and is_openai(base):
        return Provider("openai", base, key, (model,))
    elif base:
        return Provider("compatible", base, key, (model,) if settings.whisper_model else (model, _WHISPER_ALIAS))
    elif key and (api_required or chat_kind == "openai" or settings.openai_whisper_api_key):
        return Provider("openai", OPENAI_URL, key, (model,))
    elif api_required:
        missing = "TRANSCRIBER=api needs OPENAI_WHISPER_API_KEY or OPENAI_WHISPER_API_BASE."
    else:
        return None
    if api_required:
        raise SetupError(missing)
    log.warning(f"{missing} Local Whisper is used instead.")
    return None


def _key_for(address: str, settings: Settings) -> str:
    """Speech's own key, or else the chat's if this is the host that it was given for."""
    is_chats_host = settings.is_openai_keys_host(address)
    secret = settings.openai_whisper_api_key or (settings.openai_api_key if is_chats_host else None)
    return secret.get_secret_value() if secret else ""


def _is_key_without_host(settings: Settings) -> bool:
    """Whether speech has a key of its own that could be OpenAI's as well as the chat server's."""
    if settings.openai_whisper_api_base or not settings.openai_api_base or is_openai(settings.openai_api_base):
        return False
    return settings.openai_whisper_api_key not in (None, settings.openai_api_key)
