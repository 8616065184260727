"""The agent: prepare the context and recall, plan if needed, answer with tools, remember."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import orjson
import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate import Context
from tabmate.agent_folder.folder import AgentFolder
from tabmate.bus.client import Bus
from tabmate.bus.run import Run
from tabmate.errors import TabmateError
from tabmate.jobs.events import End, Event, Text, Usage
from tabmate.jobs.questions import Question, Summarise
from tabmate.markdown.prose import Prose
from tabmate.runtime.settings import Settings
from tabmate.stores.commit import Commit
from tabmate.stores.keys import Keys
from tabmate.stores.sessions import Conversation, Sessions, Turn
from tabmate.stores.usage import record_usage
from tabmate_llm_worker import planner
from tabmate_llm_worker.history import Window
from tabmate_llm_worker.journal import Journal, finished_calls
from tabmate_llm_worker.loop import ToolLoop
from tabmate_llm_worker.model.chat import Chat
from tabmate_llm_worker.model.replies import ToolCall
from tabmate_llm_worker.policy import DirectCall, Policy
from tabmate_llm_worker.preparation import Prepared, Preparer
from tabmate_llm_worker.toolbox import Toolbox
from tabmate_llm_worker.tools.outcomes import Failure

if TYPE_CHECKING:
    from tabmate_llm_worker.memory import Memories

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Agent:
    settings: Settings
    folder: AgentFolder
    chat: Chat
    policy: Policy
    window: Window
    preparer: Preparer
    toolbox: Toolbox
    memories: "Memories | None"
    sessions: Sessions
    bus: Bus
    redis: Redis
    keys: Keys

    async def answer(self, job: Question, run: Run) -> None:
        past = await self._conversation(job)
        context = Context(user=job.user, session=job.session, locales=tuple(past.locales), answer=job.id)
        await self.toolbox.servers.started()
        direct_call = self._direct_call(job.text)
        if direct_call:
            await self._call_directly(direct_call, context, Journal(run))
        else:
            prepared = await self.preparer.prepare(job, past)
            await self._answer_with_tools(job, run, prepared, context)
            await self._remember(job, run, prepared)
        await self._summarise_later(job, run, past)

    def keep(self, job: Question, run: Run, end: End) -> Commit | None:
        """A question that failed outright stays out of the history, where it could make the next one fail too."""
        turn = _turn(job, run, end)
        failed_outright = end.reason == "failed" and not (turn.answer or turn.calls)
        if failed_outright or not job.session:
            return None
        return self.sessions.turn_commit(job.session, turn)

    async def _conversation(self, job: Question) -> Conversation:
        if not job.session:
            return Conversation()
        return await self.sessions.conversation(job.session, self.window.turns)

    def _direct_call(self, question: str) -> DirectCall | None:
        asked = question.strip().casefold()
        for prompt in self.folder.manifest.prompts:
            if prompt.tool and prompt.text.strip().casefold() == asked:
                return DirectCall(prompt.tool, prompt.arguments)
        return self.policy.direct_call(question, has_memory=self.memories is not None)

    async def _call_directly(self, direct_call: DirectCall, context: Context, journal: Journal) -> None:
        tool = self.toolbox.find(direct_call.tool)
        if not tool:
            raise TabmateError(f"This prompt needs the tool {direct_call.tool}, which is not available.")
        arguments = dict(direct_call.arguments)
        call = ToolCall(name=tool.name, arguments=orjson.dumps(arguments).decode())
        make = partial(replace(tool, verbatim=True).call, arguments, context, self.chat.profile.tool_output_characters)
        outcome = await journal.call(call, make)
        if isinstance(outcome, Failure) and outcome.from_tool:
            log.warning("A prompt's tool failed.", tool=tool.name, cause=outcome.reason)
            raise TabmateError(f"The tool {tool.name} failed. The log has the cause, under job {context.answer}.")
        if isinstance(outcome, Failure):
            raise TabmateError(outcome.reason)

    async def _answer_with_tools(self, job: Question, run: Run, prepared: Prepared, context: Context) -> None:
        rounds = self.settings.agent_max_iterations
        loop = ToolLoop(self.chat, self.policy, Journal(run), prepared.prompt, context, rounds, job.sampling)
        tools = self.toolbox.offered(job.text, has_traces=prepared.has_traces)
        forced_tool = self.policy.forced_tool(job.text)
        try:
            if forced_tool:
                await loop.run([replace(tool, verbatim=True) for tool in tools], forced_tool)
            else:
                await planner.work(loop, tools, self.settings.planning)
        finally:  # a stopped answer has cost something too
            usage = Usage(prompt_tokens=loop.meter.prompt_tokens, completion_tokens=loop.meter.completion_tokens)
            run.end = End(reason="length" if loop.cut_short else "done", usage=usage)
            with suppress(RedisError):
                await record_usage(self.redis, self.keys, job.user, usage.prompt_tokens + usage.completion_tokens)

        if not _answer_events(run):
            advice = "It used up MAX_TOKENS before it began." if loop.cut_short else "Try again."
            raise TabmateError(f"The model's answer was empty. {advice}")

    async def _remember(self, job: Question, run: Run, prepared: Prepared) -> None:
        if self.memories:
            answer = Prose().add(_answer_events(run))
            await self.memories.remember_exchange(job.user, job.id, job.text, answer, prepared.pending)

    async def _summarise_later(self, job: Question, run: Run, past: Conversation) -> None:
        if not (job.session and self.window.turns and past.turns):
            return
        start = self.window.start([*past.turns, _turn(job, run, run.end)], past.count + 1)
        if start > past.summarised:
            try:
                await self.bus.submit(Summarise(user=job.user, session=job.session, turns=start))
            except (TabmateError, RedisError):
                log.info("The summary is put off until the next turn.")


def _answer_events(run: Run) -> list[Event]:
    return [event for event in run.events if not (isinstance(event, Text) and event.notice)]


def _turn(job: Question, run: Run, end: End) -> Turn:
    answer = Prose().add(_answer_events(run))
    return Turn(id=job.id, question=job.text, answer=answer, calls=finished_calls(run), reason=end.reason)
