"""What the model reads before a question: the instructions, the history, and what is looked up for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tabmate.jobs.knowledge import Passage
from tabmate.jobs.memories import Memory
from tabmate.jobs.questions import Question
from tabmate.stores.sessions import Conversation, Turn
from tabmate_llm_worker.background import background
from tabmate_llm_worker.history import Window
from tabmate_llm_worker.knowledge import citing
from tabmate_llm_worker.model.profiles import Profile
from tabmate_llm_worker.model.replies import Message
from tabmate_llm_worker.page.excerpt import page_parts
from tabmate_llm_worker.page.relevance import relevance
from tabmate_llm_worker.policy import Policy
from tabmate_llm_worker.prompt import Prompt, instructions
from tabmate_llm_worker.traces.lookup import Subject, TraceLookup

if TYPE_CHECKING:
    from tabmate_llm_worker.knowledge.library import Knowledge
    from tabmate_llm_worker.memory import Memories
    from tabmate_llm_worker.memory.pending import PendingExchange


@dataclass(frozen=True)
class Prepared:
    prompt: Prompt
    has_traces: bool
    pending: "PendingExchange | None"
    """What memory needs in order to store this exchange afterwards."""
    passages: Sequence[Passage]
    """Those of the team's documents that are in the prompt."""
    base_url: str
    holds_page: bool
    """Whether the prompt has text from the user's page, or an earlier answer that may quote it."""


@dataclass(frozen=True)
class Preparer:
    agent_prompt: str
    profile: Profile
    policy: Policy
    window: Window
    traces: TraceLookup
    memories: "Memories | None"
    knowledge: "Knowledge | None"

    async def prepare(self, job: Question, past: Conversation) -> Prepared:
        history = self._history(job, past)
        turns_in_prompt = past.turns[len(past.turns) - len(history) :]

        subject = Subject() if self.policy.forced_tool(job.text) else await self.traces.subject(job)
        pending = self.memories.begin_exchange(job.session) if self.memories else None
        recalled = await self._recall(job, turns_in_prompt, pending)
        passages = await self._look_up(job, pending)

        page = self._page(job, past)
        prompt = self._prompt(job, past, history, [*self._background(past, subject, recalled, passages), *page])
        holds_page = bool(page) or any(turn.read_page for turn in past.turns)
        return Prepared(prompt, subject.has_more, pending, passages, past.base_url or job.base_url, holds_page)

    async def foresee_first(self) -> Prompt:
        """How every prompt begins."""
        return Prompt(instructions(self.agent_prompt), "Hello")

    async def foresee_next(self, job: Question, past: Conversation) -> Prompt:
        """How the session's next prompt begins, whatever is asked. `past` ends with this job's turn."""
        looked_up = self._background(past, await self.traces.subject(job))
        return replace(self._prompt(job, past, self._history(job, past), looked_up), question="")

    async def sources(self, job: Question, prepared: Prepared) -> str:
        """Markdown for the end of the answer, or "" if the model has read none of the team's documents."""
        if not self.knowledge:
            return ""
        passages = [*prepared.passages, *await self.knowledge.found_for(job.id)]
        return citing.sources(passages, prepared.base_url) if passages else ""

    def _prompt(self, job: Question, past: Conversation, history: list[list[Message]], looked_up: list[str]) -> Prompt:
        callers_instructions = [message.content for message in job.messages if message.role == "system"]
        return Prompt(
            instructions=instructions(self.agent_prompt, past.locales, callers_instructions),
            question=job.text,
            summary=past.summary,
            history=history,
            background=looked_up,
        )

    def _background(
        self, past: Conversation, subject: Subject, memories: Sequence[Memory] = (), passages: Sequence[Passage] = ()
    ) -> list[str]:
        room = self.profile.tool_output_characters // 2
        return background(memories, passages, subject, past.notes, room, brief=self.policy.reads_slowly)

    def _page(self, job: Question, past: Conversation) -> list[str]:
        if not (past.view and self.policy.reads_page(job.text, past.view)):
            return []
        # A small model loses one fact among a page's other lines. A summary needs them all.
        only_fitting = self.policy.reads_slowly and relevance(job.text, past.view) == "perhaps"
        return page_parts(past.view, job.text, self.profile.tool_output_characters, only_fitting=only_fitting)

    def _history(self, job: Question, past: Conversation) -> list[list[Message]]:
        if job.session:
            return self.window.of_session(past.turns, past.count)
        return self.window.of_caller(job.messages)

    async def _recall(
        self, job: Question, turns_in_prompt: Sequence[Turn], pending: "PendingExchange | None"
    ) -> Sequence[Memory]:
        if not (self.memories and self.policy.recalls(job.text)):
            return []
        in_view = [turn.id for turn in turns_in_prompt]
        return await self.memories.recall(job.memory_user, job.text, in_view, pending)

    async def _look_up(self, job: Question, pending: "PendingExchange | None") -> Sequence[Passage]:
        if not self.knowledge or self.policy.forced_tool(job.text):
            return []
        found = await self.knowledge.search(job.text, pending.query if pending else None)
        return citing.within(self.profile.tool_output_characters, found)
