"""What the model reads before a question: the instructions, the history, and what is looked up for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tabmate.jobs.memories import Memory, Pending
from tabmate.jobs.questions import Question
from tabmate.stores.sessions import Conversation, Turn
from tabmate.stores.traces.store import StoredTrace, TraceStore
from tabmate_llm_worker.background import background
from tabmate_llm_worker.history import Window
from tabmate_llm_worker.model.profiles import Profile
from tabmate_llm_worker.model.replies import Message
from tabmate_llm_worker.policy import Policy
from tabmate_llm_worker.prompt import Prompt, instructions

if TYPE_CHECKING:
    from tabmate_llm_worker.memory import Memories


@dataclass(frozen=True)
class Prepared:
    prompt: Prompt
    has_traces: bool
    pending: Pending
    """What memory needs in order to store this exchange afterwards."""


@dataclass(frozen=True)
class Preparer:
    agent_prompt: str
    profile: Profile
    policy: Policy
    window: Window
    traces: TraceStore
    memories: "Memories | None"

    async def prepare(self, job: Question, past: Conversation) -> Prepared:
        history = self._history(job, past)
        turns_in_prompt = past.turns[len(past.turns) - len(history) :]

        trace = await self._latest_trace(job)
        pending = Pending()
        recalled = await self._recall(job, turns_in_prompt, pending)

        callers_instructions = [message.content for message in job.messages if message.role == "system"]
        prompt = Prompt(
            instructions=instructions(self.agent_prompt, past.locales, callers_instructions),
            question=job.text,
            summary=past.summary,
            history=history,
            background=background(recalled, trace, past.notes, self.profile.tool_output_characters // 2),
        )
        return Prepared(prompt, has_traces=trace is not None, pending=pending)

    def _history(self, job: Question, past: Conversation) -> list[list[Message]]:
        if job.session:
            return self.window.of_session(past.turns, past.count)
        return self.window.of_caller(job.messages)

    async def _latest_trace(self, job: Question) -> StoredTrace | None:
        if not job.session or self.policy.forced_tool(job.text):
            return None
        return await self.traces.latest(job.user, job.session)

    async def _recall(self, job: Question, turns_in_prompt: Sequence[Turn], pending: Pending) -> Sequence[Memory]:
        if not (self.memories and self.policy.recalls(job.text)):
            return []
        return await self.memories.recall(job.user, job.text, [turn.id for turn in turns_in_prompt], pending)
