"""One try at a reply: send the call, pass its text on as it comes, and count what it cost."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

import aiohttp
import httpx2
import openai
from opentelemetry.trace import SpanKind

from tabmate.runtime import metrics
from tabmate.runtime.telemetry import span
from tabmate_llm_worker.model import responses
from tabmate_llm_worker.model.calls import ModelCall
from tabmate_llm_worker.model.completions import CompletionReader
from tabmate_llm_worker.model.continuation import Repeats
from tabmate_llm_worker.model.failures import Stalled, broke_off, refusal
from tabmate_llm_worker.model.filters import StopSequences, ThinkTags, without_thinking
from tabmate_llm_worker.model.quirks import Quirk
from tabmate_llm_worker.model.replies import Meter, Reasoning, Reply, TextSink, ToolCall, estimate_tokens
from tabmate_llm_worker.model.stream import StreamReader, Usage

_CONNECT_SECONDS = 10
_SEND_SECONDS = 1  # for getting the request out, which is no silence of the model's
_BACKLOG_BYTES = 8192  # after a read as large as this, more may be waiting
_LONG_TOKEN_CHARACTERS = 8
_OLLAMA_CONTEXTS = range(2000, 4097)


class _Enough(Exception):
    """The answer has reached a limit that the provider does not know of."""


class Attempt:
    def __init__(self, call: ModelCall, sink: TextSink) -> None:
        self._call = call
        self._sink = sink
        self._said_before = len(sink.said)
        self._tokens = sum(map(_fewest_tokens, sink.said))
        self._cut_short = False
        self._tags = ThinkTags(starts_inside=Quirk.STARTS_INSIDE_THINK_TAG in call.quirks, continues=bool(sink.said))
        self._repeats = Repeats("".join(sink.said)) if sink.said else None
        self._stops = StopSequences(call.stop) if call.stop else None
        self._reader: StreamReader
        if call.uses_responses:
            self._reader = responses.ResponseReader(self._on_text)
        else:
            self._reader = CompletionReader(self._on_text, self._tags.expect_none)

    async def make(self, client: openai.AsyncOpenAI, meter: Meter) -> Reply:
        """Raises CallFailed."""
        model = self._call.model
        calls: list[ToolCall] = []
        reasoning: Reasoning = {}
        try:
            with span(f"chat {model}", {"gen_ai.request.model": model}, SpanKind.CLIENT), suppress(_Enough):
                await self._stream(client)
                calls = self._reader.finish()
                reasoning = self._reader.reasoning()
                self._cut_short = self._reader.finish_reason == "length"
                self._flush()
            if self._stops:
                self._say(self._stops.flush())
        finally:
            if self._reader.chunks:
                self._count(meter)
        if self._tags.thinking:
            reasoning["tagged"] = self._tags.thinking
        if reasoning:
            reasoning["model"] = model
        return Reply("".join(self._sink.said), calls, self._cut_short, reasoning)

    def quirks_shown(self, reply: Reply) -> set[Quirk]:
        """What a reply shows of its model, though nothing was refused."""
        shown = set()
        usage = self._reader.usage
        spent_on_nothing = reply.cut_short and not (reply.text or reply.calls) and usage and usage.completion_tokens
        if self._reader.has_thought or self._tags.thinking or spent_on_nothing:
            shown.add(Quirk.THINKS)
        if without_thinking(reply.text, self._call.asked) != reply.text:
            shown |= {Quirk.THINKS, Quirk.STARTS_INSIDE_THINK_TAG}
        if "reasoning_content" in reply.reasoning.get("fields", ()):
            shown.add(Quirk.REASONING_WITH_EVERY_CALL)
        if usage and usage.prompt_tokens in _OLLAMA_CONTEXTS and self._call.prompt_tokens > 1.5 * usage.prompt_tokens:
            shown.add(Quirk.CUTS_LONG_PROMPTS)
        return shown

    async def _stream(self, client: openai.AsyncOpenAI) -> None:
        call = self._call
        # No read timeout: aiohttp would set a new timer for every token, and for every comment in a stall.
        sending = _send(client, call, httpx2.Timeout(None, connect=min(call.stall_seconds, _CONNECT_SECONDS)))
        try:
            async with asyncio.timeout(_SEND_SECONDS + call.stall_seconds) as stall, sending as response:
                await self._read(response.http_response, stall)
        except openai.APIStatusError as error:
            raise refusal(error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, TimeoutError) as error:
            if self._reader.finish_reason:  # after it, only the count of tokens is missing
                return
            if isinstance(error, TimeoutError):
                raise Stalled from None
            raise broke_off() from None

    async def _read(self, response: httpx2.Response, stall: asyncio.Timeout) -> None:
        reader, sink = self._reader, self._sink
        clock = asyncio.get_running_loop().time
        stall.reschedule(clock() + self._call.stall_seconds)
        if response.headers.get("content-type", "").startswith("application/json"):
            reader.read(await response.aread())
            return
        chunks = 0
        async for data in response.aiter_bytes():
            reader.feed(data)
            if reader.chunks > chunks:
                chunks = reader.chunks
                stall.reschedule(clock() + self._call.stall_seconds)
            # One read of several tokens costs little more than a read of one.
            if sink.said and sink.pace and not reader.finish_reason and len(data) < _BACKLOG_BYTES:
                await sink.pace()

    def _on_text(self, text: str) -> None:
        if not self._tags.is_over:
            text = self._tags.feed(text)
        if self._repeats:
            text = self._repeats.feed(text)
        if text:
            self._pass_on(text)

    def _pass_on(self, text: str) -> None:
        if self._call.answer_tokens:
            if self._tokens >= self._call.answer_tokens:
                self._cut_short = True
                raise _Enough
            self._tokens += _fewest_tokens(text)
        if not self._stops:
            self._say(text)
            return
        self._say(self._stops.feed(text))
        if self._stops.reached:
            raise _Enough

    def _flush(self) -> None:
        text = self._tags.flush(cut_short=self._cut_short)
        if self._repeats:
            text = self._repeats.feed(text) + self._repeats.flush()
        if text:
            self._pass_on(text)

    def _say(self, text: str) -> None:
        if text:
            self._sink.said.append(text)
            self._sink.say(text)

    def _count(self, meter: Meter) -> None:
        usage = self._reader.usage
        if usage is None:  # stopped before the count came, or a server that sends none
            written = self._tags.thinking + "".join(self._sink.said[self._said_before :])
            usage = Usage(self._call.prompt_tokens, estimate_tokens(written))
        meter.prompt_tokens += usage.prompt_tokens
        meter.completion_tokens += usage.completion_tokens
        metrics.TOKENS.labels(self._call.model, "prompt").inc(usage.prompt_tokens)
        metrics.TOKENS.labels(self._call.model, "completion").inc(usage.completion_tokens)


def _fewest_tokens(piece: str) -> int:
    """A piece of a stream is one token, or several if it is long."""
    return len(piece) // _LONG_TOKEN_CHARACTERS or 1


def _send(
    client: openai.AsyncOpenAI, call: ModelCall, timeout: httpx2.Timeout
) -> AbstractAsyncContextManager[openai.AsyncAPIResponse[Any]]:
    # As `extra_body` the request skips the SDK's walk over its types, which costs more than the rest of the call.
    options: dict[str, Any] = {"extra_body": call.body, "extra_query": call.query, "timeout": timeout}
    if call.uses_responses:
        return client.responses.with_streaming_response.create(model=call.model, stream=True, **options)
    return client.chat.completions.with_streaming_response.create(model=call.model, messages=[], stream=True, **options)
