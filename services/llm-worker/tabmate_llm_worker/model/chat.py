"""One reply from a model: backing off, continuing where a stream broke, and then trying the fallback models."""

import asyncio
import random
import time
import uuid
from typing import Any

import aiohttp
import httpx2
import openai
import structlog
from opentelemetry.trace import SpanKind

from tabmate.errors import TabmateError
from tabmate.runtime import metrics
from tabmate.runtime.settings import Settings
from tabmate.runtime.telemetry import span
from tabmate_llm_worker.model.continuation import Repeats, continuing
from tabmate_llm_worker.model.endpoints import Hosted, Local, Notify
from tabmate_llm_worker.model.failures import CallFailed, Stalled, broke_off, refusal
from tabmate_llm_worker.model.quirks import Quirks
from tabmate_llm_worker.model.replies import Meter, Reply, Request, TextSink, ToolCall, estimate_tokens
from tabmate_llm_worker.model.stream import StreamReader

log = structlog.get_logger()

_TRIES = 4  # of one model, in a row with no new text; a stall counts double
_MOST_CALLS = 20
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 30
_CONNECT_SECONDS = 10
_BACKLOG_BYTES = 8192  # after a read as large as this, more may be waiting
_FILL_IN_TOKENS = 200

Speech = TextSink


class Chat:
    def __init__(self, source: Hosted | Local, settings: Settings) -> None:
        self.profile = source.profile
        self._source, self._settings = source, settings
        self._quirks: dict[str, Quirks] = {}

    async def reply(self, request: Request, meter: Meter, sink: TextSink) -> Reply:
        """Raises ContextTooLong, or a TabmateError once nothing is left to try."""
        if request.forced_tool and self.profile.is_small:
            return await self._fill_in(request, meter, sink.notify)
        choice = tries = 0
        for calls in range(1, _MOST_CALLS + 1):
            endpoint = await self._source.endpoint(sink.notify)
            model, spoken = endpoint.models[choice], len(sink.said)
            quirks = self._quirks.get(model) or self._quirks.setdefault(model, Quirks(model))
            body = quirks.adapt(self._body(model, request, "".join(sink.said)))
            stall_seconds = self._settings.model_timeout or quirks.stall_seconds(self.profile)
            try:
                return await _call(endpoint.client, body, stall_seconds, meter, sink)
            except CallFailed as error:
                failure = error
            if failure.status in (400, 404, 422, 500) and (parameter := quirks.learn(body, failure.complaint)):
                log.info("The model does not take a parameter, so it is left out.", model=model, parameter=parameter)
                continue
            log.warning("A model call failed.", model=model, call=calls, status=failure.status, reason=failure.sentence)
            tries = (tries if len(sink.said) == spoken else 0) + (2 if isinstance(failure, Stalled) else 1)
            if failure.retry and tries < _TRIES and failure.retry_after <= _LONGEST_PAUSE_SECONDS:
                backoff = _FIRST_PAUSE_SECONDS * 2 ** (tries - 1) * random.uniform(0.8, 1.2)
                await asyncio.sleep(max(backoff, failure.retry_after))
            elif choice + 1 < len(endpoint.models) and failure.status != 401:  # they share one key
                choice, tries = choice + 1, 0
            else:
                break
            metrics.MODEL_RETRIES.labels(model).inc()
        raise TabmateError(failure.sentence) from failure

    async def _fill_in(self, request: Request, meter: Meter, notify: Notify) -> Reply:
        """A forced call, asked for as JSON. Under `required`, llama.cpp lets a model talk first, and never stop."""
        tool = next(tool["function"] for tool in request.tools if tool["function"]["name"] == request.forced_tool)
        task = f"Give a short {tool['name']} for that, as JSON with {', '.join(tool['parameters']['properties'])}."
        shape = {"type": "json_schema", "json_schema": {"name": tool["name"], "schema": tool["parameters"]}}
        sampling = {"response_format": shape, "temperature": 0, "max_tokens": _FILL_IN_TOKENS}
        asked = Request([*request.messages, {"role": "user", "content": task}], sampling=sampling)
        arguments = (await self.reply(asked, meter, TextSink(notify=notify))).text
        return Reply("", [ToolCall(uuid.uuid4().hex[:9], tool["name"], arguments)], cut_short=False)

    def _body(self, model: str, request: Request, said: str) -> dict[str, Any]:
        unasked = self.profile.continues_own_message
        body = {
            "model": model,
            "messages": continuing(request.messages, said, unasked=unasked) if said else request.messages,
            "temperature": self._settings.temperature,
            **request.sampling,
            "max_tokens": min(self._settings.max_tokens, request.sampling.get("max_tokens", self._settings.max_tokens)),
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            body["tools"] = request.tools
            if self.profile.is_small:
                body["parallel_tool_calls"] = False
        if request.forced_tool:
            # Not every server takes a named choice.
            body["tools"] = [tool for tool in request.tools if tool["function"]["name"] == request.forced_tool]
            body["tool_choice"] = "required"
        return body


async def _call(
    client: openai.AsyncOpenAI, body: dict[str, Any], stall_seconds: float, meter: Meter, sink: TextSink
) -> Reply:
    repeats, spoken = Repeats("".join(sink.said)), len(sink.said)

    def pass_on(text: str) -> None:
        if text:
            sink.said.append(text)
            sink.say(text)

    reader = StreamReader((lambda text: pass_on(repeats.feed(text))) if spoken else pass_on)
    try:
        with span(f"chat {body['model']}", {"gen_ai.request.model": body["model"]}, SpanKind.CLIENT):
            await _stream(client, body, stall_seconds, reader, sink)
            calls = reader.finish()
    finally:
        if reader.chunks:
            _count(body, reader.usage, "".join(sink.said[spoken:]), meter)
    pass_on(repeats.flush())
    return Reply("".join(sink.said), calls, cut_short=reader.finish_reason == "length")


async def _stream(
    client: openai.AsyncOpenAI, body: dict[str, Any], stall_seconds: float, reader: StreamReader, sink: TextSink
) -> None:
    timeout = httpx2.Timeout(stall_seconds, connect=min(stall_seconds, _CONNECT_SECONDS))
    try:
        # As `extra_body` the request skips the SDK's walk over its types, which costs more than the rest of the call.
        async with client.chat.completions.with_streaming_response.create(
            model=body["model"], messages=[], stream=True, extra_body=body, timeout=timeout
        ) as response:
            if response.headers.get("content-type", "").startswith("application/json"):
                return reader.read(await response.read())
            chunks, progressed = 0, time.monotonic()
            async for data in response.http_response.aiter_bytes():
                reader.feed(data)
                if reader.chunks > chunks:
                    chunks, progressed = reader.chunks, time.monotonic()
                elif time.monotonic() - progressed > stall_seconds:  # comments keep the socket busy through a stall
                    raise Stalled
                # One read of several tokens costs little more than a read of one.
                if sink.said and sink.pace and not reader.finish_reason and len(data) < _BACKLOG_BYTES:
                    await sink.pace()
    except openai.APIStatusError as error:
        raise refusal(error.status_code, error.body, error.response.headers) from None
    except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, TimeoutError) as error:
        if not reader.finish_reason:  # after it, only the count of tokens is missing
            stalled = isinstance(error.__cause__, httpx2.ReadTimeout) or isinstance(
                error, httpx2.ReadTimeout | TimeoutError
            )
            raise Stalled() if stalled else broke_off() from None


def _count(body: dict[str, Any], usage: dict[str, Any] | None, text: str, meter: Meter) -> None:
    match usage:
        case {"prompt_tokens": int(prompt), "completion_tokens": int(completion)} if min(prompt, completion) >= 0:
            pass
        case _:  # stopped before the count came, or a server that sends none
            prompt, completion = estimate_tokens([body["messages"], body.get("tools")]), estimate_tokens(text)
    meter.prompt_tokens += prompt
    meter.completion_tokens += completion
    metrics.TOKENS.labels(body["model"], "prompt").inc(prompt)
    metrics.TOKENS.labels(body["model"], "completion").inc(completion)
