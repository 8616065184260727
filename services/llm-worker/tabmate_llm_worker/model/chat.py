"""One reply from a model: learning from refusals, backing off, continuing after a break, and then the fallbacks."""

import asyncio
import random
from collections import defaultdict
from dataclasses import dataclass, field, replace

import structlog

from tabmate.errors import TabmateError
from tabmate.runtime import metrics
from tabmate.runtime.settings import Settings
from tabmate.stores.provider_health import ProviderHealth
from tabmate_llm_worker.model.attempt import Attempt
from tabmate_llm_worker.model.calls import ModelCall, prepare
from tabmate_llm_worker.model.continuation import continuing
from tabmate_llm_worker.model.endpoints import Endpoint, Hosted, Local
from tabmate_llm_worker.model.failures import CallFailed, ContextTooLong, Stalled
from tabmate_llm_worker.model.lone_tags import LoneTags
from tabmate_llm_worker.model.quirks import Expiring, Quirk, known_quirks, lesson_from
from tabmate_llm_worker.model.replies import Meter, Notify, Reply, Request, TextSink, ToolCall
from tabmate_llm_worker.model.schemas import name_of, refused_tool, with_short_description
from tabmate_llm_worker.model.stream import new_call_id

log = structlog.get_logger()

_TRIES = 4  # of one model, in a row with no new text; a stall counts double
_MOST_CALLS = 20
_ABOUT_THE_ACCOUNT = (401, 402, 403, 404)
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30
_FILL_IN_TOKENS = 200
_SMALLEST_CONTEXT = 2048
_TOKENS_PER_ESTIMATED = 4 / 3  # code and figures take a token for three bytes, where prose takes one for four


@dataclass
class Learnt:
    """What one model has lately shown of itself."""

    quirks: Expiring[Quirk] = field(default_factory=Expiring)
    refused_tools: Expiring[str] = field(default_factory=Expiring)
    has_refused_all_tools: bool = False
    """Whether it ever has. This is for doctor, and changes no request."""


class Chat:
    def __init__(
        self,
        source: Hosted | Local,
        settings: Settings,
        health: ProviderHealth | None = None,
        lone_tags: LoneTags | None = None,
    ) -> None:
        self.profile = source.profile
        self._source = source
        self._settings = settings
        self._health = health
        self._lone_tags = lone_tags
        self.learnt: dict[str, Learnt] = defaultdict(Learnt)

    async def reply(self, request: Request, meter: Meter, sink: TextSink) -> Reply:
        """Raises ContextTooLong, or a TabmateError once nothing is left to try."""
        if request.forced_tool and not self.profile.can_be_forced:
            return await self._fill_in(request, meter, sink.notify)
        choice = tries = 0
        found: set[Quirk] = set()  # in the course of this reply
        failure = CallFailed("The model used up its tokens on thinking.", retry=False)
        for _ in range(_MOST_CALLS):
            endpoint = await self._source.endpoint(sink.notify)
            if self._lone_tags and await self._lone_tags.is_known_of(endpoint.models[choice]):
                found |= {Quirk.THINKS, Quirk.STARTS_INSIDE_THINK_TAG}
            call = self._prepare(request, "".join(sink.said), endpoint, endpoint.models[choice], found)
            if not await self._fits(call, endpoint):
                raise ContextTooLong
            attempt = Attempt(call, sink)
            said_before = len(sink.said)
            try:
                reply = await attempt.make(endpoint.client, meter)
            except CallFailed as error:
                failure = error
            else:
                shown = await self._learn_from_reply(call, reply, attempt.quirks_shown(reply))
                if reply.cut_short and Quirk.THINKS in shown and self.profile.thinking_tokens:
                    continue  # now with room to think
                if self._health:
                    await self._health.record_success()
                return reply

            if self._learn_from_refusal(call, failure, found):
                continue
            if failure.too_long:
                raise ContextTooLong
            log.warning("A model call failed.", reason=failure.sentence, **_facts(call, failure))
            if len(sink.said) > said_before:
                tries = 0
            tries += 2 if isinstance(failure, Stalled) else 1
            if failure.retry and tries < _TRIES and failure.retry_after <= _LONGEST_PAUSE_SECONDS:
                backoff = _FIRST_PAUSE_SECONDS * 2 ** (tries - 1) * random.uniform(0.8, 1.2)
                await asyncio.sleep(max(backoff, failure.retry_after))
            elif choice + 1 < len(endpoint.models) and failure.status != 401:  # they share one key
                choice += 1
                tries = 0
                found.clear()
            else:
                break
            metrics.MODEL_RETRIES.labels(call.model).inc()
        is_everyones = failure.status in _ABOUT_THE_ACCOUNT or (failure.retry and failure.status != 400)
        if self._health and is_everyones:
            await self._health.record_failure(failure.sentence)
        raise TabmateError(failure.sentence) from failure

    async def _fill_in(self, request: Request, meter: Meter, notify: Notify) -> Reply:
        """A forced call, asked for as JSON."""
        tool = next(tool["function"] for tool in request.tools if name_of(tool) == request.forced_tool)
        task = f"Give a short {tool['name']} for that, as JSON with {', '.join(tool['parameters']['properties'])}."
        shape = {"type": "json_schema", "json_schema": {"name": tool["name"], "schema": tool["parameters"]}}
        sampling = {"response_format": shape, "temperature": 0, "max_tokens": _FILL_IN_TOKENS}
        asked = Request([*request.messages, {"role": "user", "content": task}], sampling=sampling)
        filled_in = await self.reply(asked, meter, TextSink(notify=notify))
        return Reply("", [ToolCall(new_call_id(), tool["name"], filled_in.text)])

    def _prepare(self, request: Request, said: str, endpoint: Endpoint, model: str, found: set[Quirk]) -> ModelCall:
        learnt = self.learnt[model]
        if said:
            messages = continuing(request.messages, said, unasked=self.profile.continues_own_message)
            request = replace(request, messages=messages)
        if refused := learnt.refused_tools.current():
            request = replace(request, tools=[tool for tool in request.tools if name_of(tool) not in refused])
        quirks = known_quirks(model) | learnt.quirks.current() | found
        if Quirk.SHORT_TOOL_DESCRIPTIONS in quirks or self.profile.is_small:
            request = replace(request, tools=[with_short_description(tool) for tool in request.tools])
        return prepare(request, model, quirks, endpoint, self.profile, self._settings)

    async def _fits(self, call: ModelCall, endpoint: Endpoint) -> bool:
        """Whether the server would read all of the prompt. Up to a quarter of its context is kept for the answer."""
        if not endpoint.contexts:
            return True
        tokens = call.prompt_tokens * _TOKENS_PER_ESTIMATED

        def fits_in(context: int | None) -> bool:
            return not context or tokens + min(self._settings.max_tokens, context // 4) <= context

        return fits_in(_SMALLEST_CONTEXT) or fits_in(await endpoint.contexts.of(call.model))

    async def _learn_from_reply(self, call: ModelCall, reply: Reply, shown: set[Quirk]) -> set[Quirk]:
        """Returns what the call had not allowed for."""
        self.learnt[call.model].quirks.add(shown - {Quirk.STARTS_INSIDE_THINK_TAG})
        # Forgetting this one would show thinking again, so it lasts until a reply has none. That reply was held back.
        if self._lone_tags and Quirk.STARTS_INSIDE_THINK_TAG in shown.union(call.quirks):
            if Quirk.THINKS in shown:
                await self._lone_tags.learn(call.model)
            elif reply.text and not reply.reasoning:
                await self._lone_tags.forget(call.model)
        new = shown.difference(call.quirks)
        if Quirk.CUTS_LONG_PROMPTS in new:
            log.warning(
                "The server seems to cut long prompts. On Ollama, raise OLLAMA_CONTEXT_LENGTH.", model=call.model
            )
        return new

    def _learn_from_refusal(self, call: ModelCall, failure: CallFailed, found: set[Quirk]) -> bool:
        """Whether the call is worth making again at once, in another form."""
        learnt = self.learnt[call.model]
        lesson = lesson_from(failure.complaint, sent=call.body, allowed_for=call.quirks)
        tool = refused_tool(failure.complaint, call.tools)
        if tool and not (lesson and lesson.quirk is Quirk.SHORT_TOOL_DESCRIPTIONS):
            learnt.refused_tools.add([tool])
            log.warning(
                "The model refuses a tool's schema, so that tool is left out.", tool=tool, **_facts(call, failure)
            )
            return True
        if lesson is None:
            return False
        quirks = {lesson.quirk, *lesson.implies}
        found |= quirks
        if lesson.seconds:
            learnt.quirks.add(quirks, lesson.seconds)
        if lesson.quirk is Quirk.NO_TOOLS:
            learnt.has_refused_all_tools = True
            log.warning("The model refuses tools, so it answers without them.", **_facts(call, failure))
        else:
            log.info(
                "The model refused a request, which is adapted.", quirk=lesson.quirk.value, **_facts(call, failure)
            )
        return True


def _facts(call: ModelCall, failure: CallFailed) -> dict[str, object]:
    """For the log. Never the provider's own words, which may quote the key or the prompt."""
    return {"model": call.model, "status": failure.status, "code": failure.code, "param": failure.parameter}
