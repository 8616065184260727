"""The agent: prepare the context, recall, plan if needed, answer with tools, remember."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import orjson
import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate import Context
from tabmate.agent_folder import manifest
from tabmate.agent_folder.folder import AgentFolder
from tabmate.bus.client import Bus
from tabmate.bus.run import Run
from tabmate.errors import TabmateError
from tabmate.jobs.events import End, Event, Usage
from tabmate.jobs.memories import Pending
from tabmate.jobs.questions import Question, Summarise
from tabmate.markdown.prose import Prose
from tabmate.runtime.settings import Settings
from tabmate.stores.commit import Commit
from tabmate.stores.keys import Keys
from tabmate.stores.sessions import Conversation, Sessions, Turn
from tabmate.stores.traces.store import TraceStore
from tabmate.stores.usage import record_usage
from tabmate_llm_worker import planner
from tabmate_llm_worker.background import background
from tabmate_llm_worker.history import Window
from tabmate_llm_worker.journal import Journal, finished_calls
from tabmate_llm_worker.loop import ToolLoop
from tabmate_llm_worker.model.chat import Chat
from tabmate_llm_worker.model.replies import Meter, ToolCall
from tabmate_llm_worker.prompt import Prompt, instructions
from tabmate_llm_worker.toolbox import Toolbox
from tabmate_llm_worker.tools.cues import is_cued, memory_order, time_asked
from tabmate_llm_worker.waiting import is_notice

if TYPE_CHECKING:
    from tabmate_llm_worker.memory import Memories

log = structlog.get_logger()


@dataclass(frozen=True)
class Agent:
    settings: Settings
    folder: AgentFolder
    chat: Chat
    window: Window
    toolbox: Toolbox
    memories: "Memories | None"
    sessions: Sessions
    traces: TraceStore
    bus: Bus
    redis: Redis
    keys: Keys

    async def answer(self, job: Question, run: Run) -> None:
        past = await self.sessions.conversation(job.session, self.window.turns) if job.session else Conversation()
        context = Context(user=job.user, session=job.session, locales=tuple(past.locales), answer=job.id)
        await self.toolbox.servers.started()
        if bound := self._bound_prompt(job.text):
            await self._run_bound(bound, context, Journal(run))
        else:
            await self._converse(job, run, past, context)
        await self._summarise_later(job, run, past)

    def keep(self, job: Question, run: Run, end: End) -> Commit | None:
        """A question that failed outright stays out of the history, where it could make the next one fail too."""
        turn = _turn(job, run, end)
        failed_outright = end.reason == "failed" and not (turn.answer or turn.calls)
        return None if failed_outright or not job.session else self.sessions.turn_commit(job.session, turn)

    async def _converse(self, job: Question, run: Run, past: Conversation, context: Context) -> None:
        small = self.chat.profile.is_small
        only_the_time = small and time_asked(job.text)
        trace = await self.traces.latest(job.user, job.session) if job.session and not only_the_time else None
        history = self.window.of_session(past.turns, past.count) if job.session else self.window.of_caller(job.messages)
        in_view = [turn.id for turn in past.turns[len(past.turns) - len(history) :]]
        pending = Pending()
        # A small model would give the time of day that it remembers giving before.
        memories = None if small and is_cued("clock", job.text) else self.memories
        recalled = await memories.recall(job.user, job.text, in_view, pending) if memories else []
        callers = [message.content for message in job.messages if message.role == "system"]
        prompt = Prompt(
            instructions(self.folder.prompt, past.locales, callers),
            job.text,
            past.summary,
            history,
            background(recalled, trace, past.notes, self.chat.profile.tool_output_characters // 2),
        )

        rounds = self.settings.agent_max_iterations
        loop = ToolLoop(self.chat, Journal(run), prompt, context, Meter(), rounds, job.sampling)
        tools = self.toolbox.offered(has_traces=bool(trace), cued_by=job.text if small else None)
        try:
            if only_the_time:
                await loop.run([replace(tool, verbatim=True) for tool in tools], forced="clock")
            else:
                await planner.work(loop, tools, self.settings.planning)
        finally:  # a stopped answer has cost something too
            run.end = End(reason="length" if loop.cut_short else "done", usage=Usage(**asdict(loop.meter)))
            with suppress(RedisError):
                await record_usage(self.redis, self.keys, job.user, sum(asdict(loop.meter).values()))

        if not (said := _said(run)):
            advice = "It used up MAX_TOKENS before it began." if loop.cut_short else "Try again."
            raise TabmateError(f"The model's answer was empty. {advice}")
        if self.memories:
            await self.memories.remember_exchange(job.user, job.id, job.text, Prose().add(said), pending)

    def _bound_prompt(self, question: str) -> manifest.Prompt | None:
        prompts, asked = self.folder.manifest.prompts, question.strip().casefold()
        if bound := next((one for one in prompts if one.tool and one.text.strip().casefold() == asked), None):
            return bound
        if self.memories and self.chat.profile.is_small and (arguments := memory_order(question)):
            return manifest.Prompt(name="Memory", text=question, tool="memory", arguments=arguments)
        if self.chat.profile.is_small and time_asked(question) == "here":  # asked for a zone, it would invent one
            return manifest.Prompt(name="Clock", text=question, tool="clock")
        return None

    async def _run_bound(self, prompt: manifest.Prompt, context: Context, journal: Journal) -> None:
        """With no model call: the tool's result is the answer."""
        tool = next((tool for tool in self.toolbox.offered(has_traces=True) if tool.name == prompt.tool), None)
        if not tool:
            raise TabmateError(f"This prompt needs the tool {prompt.tool}, which is not available.")

        call = partial(
            replace(tool, verbatim=True).call, prompt.arguments, context, self.chat.profile.tool_output_characters
        )
        outcome = await journal.call(ToolCall(name=tool.name, arguments=orjson.dumps(prompt.arguments).decode()), call)
        if outcome.failed:
            raise TabmateError(outcome.text.removeprefix("Error: "))

    async def _summarise_later(self, job: Question, run: Run, past: Conversation) -> None:
        if not (job.session and self.window.turns and past.turns):
            return
        start = self.window.start([*past.turns, _turn(job, run, run.end)], past.count + 1)
        if start > past.summarised:
            try:
                await self.bus.submit(Summarise(user=job.user, session=job.session, turns=start))
            except (TabmateError, RedisError):
                log.info("The summary is put off until the next turn.")


def _said(run: Run) -> list[Event]:
    return [event for event in run.events if not is_notice(event)]


def _turn(job: Question, run: Run, end: End) -> Turn:
    answer = Prose().add(_said(run))
    return Turn(id=job.id, question=job.text, answer=answer, calls=finished_calls(run), reason=end.reason)
