"""OpenAI's transcription API: OpenAI itself, a compatible server, or Azure."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import openai
import structlog

from tabmate.errors import TabmateError
from tabmate.runtime.clients import openai_client
from tabmate.runtime.settings import Provider
from tabmate_transcriber.audio import Recording
from tabmate_transcriber.engine import NoSpeechApi

log = structlog.get_logger()

_TIMEOUT_SECONDS = 120
_PROMPT_CHARACTERS = 800  # Whisper reads 224 tokens of a prompt, and some servers refuse more
_REFUSALS = {
    401: "The speech service refused Tabmate's API key. On a host of its own, it needs OPENAI_WHISPER_API_KEY.",
    403: "The speech service refused Tabmate's API key.",
    429: "The speech service is over its limit. Try again shortly.",
}


class _UnknownModel(NoSpeechApi):
    pass


class SpeechApi:
    def __init__(self, provider: Provider, vocabulary: Sequence[str]) -> None:
        # Nothing has reached the user before the reply, so the SDK's own retries serve.
        self._client = openai_client(provider).with_options(max_retries=2, timeout=_TIMEOUT_SECONDS)
        self.model = provider.models[0]
        self._other_names = list(provider.models[1:])
        self._prompt = ", ".join(vocabulary)[:_PROMPT_CHARACTERS]

    async def transcribe(self, recording: Recording, locales: Sequence[str]) -> str:
        """The API takes a language as an order and not as a hint, so the browser's is not sent."""
        for model in [self.model, *self._other_names]:
            with suppress(_UnknownModel):
                text = await self._ask(model, recording)
                self.model = model
                self._other_names = []
                return text
        raise NoSpeechApi

    async def _ask(self, model: str, recording: Recording) -> str:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                reply = await self._client.audio.transcriptions.create(
                    model=model,
                    file=(f"recording.{recording.extension}", recording.data),
                    prompt=self._prompt or openai.omit,
                )
        except openai.APIStatusError as error:
            log.warning("The speech service refused a recording.", status=error.status_code, code=error.code)
            raise _refusal(error) from None
        except (TimeoutError, openai.APITimeoutError):
            raise TabmateError("The speech service did not answer in time.", status=504) from None
        except openai.APIConnectionError:
            raise TabmateError("The speech service cannot be reached.", status=502) from None
        except ValueError:  # broken JSON
            reply = None
        text = getattr(reply, "text", None)
        if not isinstance(text, str):
            raise NoSpeechApi
        return text.strip()

    async def close(self) -> None:
        await self._client.close()


def _refusal(error: openai.APIStatusError) -> TabmateError:
    """In our own words: a provider's may quote the key."""
    status = error.status_code
    if status in (400, 403, 404, 422) and "model" in error.message.lower():
        return _UnknownModel()
    if status in (404, 405, 501):  # a chat server lacks the route
        return NoSpeechApi()
    return TabmateError(_REFUSALS.get(status, f"The speech service failed with status {status}."), status=502)
