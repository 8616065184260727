"""The agent: prepare the context and recall, plan if needed, answer with tools, remember.

An answer may instead end by asking the user to approve a call. The next one then goes on from that call.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate import Context
from tabmate.agent_folder.folder import AgentFolder
from tabmate.bus.client import Bus
from tabmate.bus.run import Run
from tabmate.errors import TabmateError
from tabmate.jobs.events import Approval, End, Error, Event, Text, Usage
from tabmate.jobs.questions import Question, Summarise
from tabmate.markdown.prose import Prose
from tabmate.runtime.settings import Settings
from tabmate.stores.commit import Commit
from tabmate.stores.keys import Keys
from tabmate.stores.sessions import Conversation, Sessions, Turn
from tabmate.stores.usage import question_commands, record_usage
from tabmate_llm_worker import direct, planner
from tabmate_llm_worker.approvals import decision
from tabmate_llm_worker.approvals.late_calls import LateCalls
from tabmate_llm_worker.approvals.pending import PendingApproval, Proposal
from tabmate_llm_worker.approvals.store import ApprovalStore
from tabmate_llm_worker.history import Window
from tabmate_llm_worker.journal import Journal, asked_approval, calls_for_history, count_calls
from tabmate_llm_worker.loop import ToolLoop
from tabmate_llm_worker.model.chat import Chat
from tabmate_llm_worker.page import distrust
from tabmate_llm_worker.policy import DirectCall, Policy
from tabmate_llm_worker.preparation import Prepared, Preparer
from tabmate_llm_worker.read_ahead import ReadAhead
from tabmate_llm_worker.shown_thinking import redactions
from tabmate_llm_worker.toolbox import Toolbox
from tabmate_llm_worker.tools.context import current_question
from tabmate_llm_worker.tools.muting import mute_order
from tabmate_llm_worker.tools.runner import ToolRunner
from tabmate_llm_worker.tools.tool import Tool

if TYPE_CHECKING:
    from tabmate_llm_worker.memory import Memories
    from tabmate_llm_worker.traces.follow_ups import FollowUps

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
    read_ahead: ReadAhead | None
    memories: "Memories | None"
    follow_ups: "FollowUps | None"
    sessions: Sessions
    approvals: ApprovalStore
    late_calls: LateCalls
    bus: Bus
    redis: Redis
    keys: Keys

    async def answer(self, job: Question, run: Run) -> None:
        current_question.set(job)
        past = await self._conversation(job)
        if past.approval_is_taken:
            await decision.wait_for_approved_calls(job, run, self.approvals)
            past = await self._conversation(job)
        await self.toolbox.servers.started()
        journal = Journal(run)
        most_characters = self.chat.profile.tool_output_characters
        runner = ToolRunner(journal, _context(job, past), most_characters, job.session is not None, self.late_calls)

        decided = await decision.decide(job, past, self.approvals, journal)
        if not (decided and decided.said_yes):
            await self._answer_question(job, run, past, runner)
        elif decided.state == "approved":
            await self._go_on(job, run, past, runner, decided.pending)
        await self._summarise_later(job, run, past)
        if self.read_ahead and job.session:
            so_far = replace(past, turns=[*past.turns, _turn(job, run, run.end)], count=past.count + 1)
            self.read_ahead.start(partial(self.preparer.foresee_next, job, so_far), job.asker.roles)

    def keep(self, job: Question, run: Run, end: End) -> Commit:
        """What is stored as the answer ends."""
        always = question_commands(self.keys, job.user, job.asker, count_calls(run))
        for index, event in redactions(run.events, asked=job.text).items():
            always.append(["LSET", self.keys.log(job.id), str(index), event.model_dump_json()])
        turn = _turn(job, run, end)
        if not job.session or turn.error == decision.OUTDATED:
            return Commit(self.keys.job(job.id), always)
        if end.reason == "failed" and not (turn.answer or turn.calls):
            commit = self.sessions.unanswered_commit(job.session, turn)
            return replace(commit, commands=[*commit.commands, *always])

        pending = None if end.reason in ("stopped", "failed") else asked_approval(run)
        asking = self.approvals.commands(job.session, job.id, pending) if turn.answer else []
        commit = self.sessions.turn_commit(job.session, turn)
        return replace(commit, commands=[*commit.commands, *asking, *always])

    async def _answer_question(self, job: Question, run: Run, past: Conversation, runner: ToolRunner) -> None:
        direct_call = self._direct_call(job.text) or await mute_order(job, self.preparer.traces)
        if direct_call:
            proposal = await direct.call_directly(direct_call, self.toolbox, runner)
            if proposal:
                await decision.ask(job.text, proposal, runner.journal)
            return
        follow_ups = None if self.policy.forced_tool(job.text) else self.follow_ups
        if follow_ups and (answer := await follow_ups.answer(job, past)):
            runner.journal.show(Text(text=answer, block=True))
            return
        prepared = await self.preparer.prepare(job, past)
        await self._answer_with_model(job, run, prepared, runner)

    async def _go_on(
        self, job: Question, run: Run, past: Conversation, runner: ToolRunner, approved: PendingApproval
    ) -> None:
        """After a yes, it is still the earlier question that is looked up, answered and remembered."""
        if approved.proposal.direct:
            await direct.call_approved(approved.proposal, self.toolbox, runner)
            return
        original = job.model_copy(update={"text": approved.question})
        prepared = await self.preparer.prepare(original, past)
        if prepared.prompt.history:  # which ends with that question, and with the request for approval
            prepared.prompt.question = job.text
        await self._answer_with_model(original, run, prepared, runner, approved.proposal)

    async def _answer_with_model(
        self, job: Question, run: Run, prepared: Prepared, runner: ToolRunner, approved: Proposal | None = None
    ) -> None:
        if self.read_ahead:
            self.read_ahead.stop()
        if prepared.pending:
            prepared.pending.span_attempts(run)
        rounds = self.settings.agent_max_iterations
        loop = ToolLoop(self.chat, self.policy, runner.journal, prepared.prompt, runner, rounds, job.sampling)
        offered = self.toolbox.offered(job.text, has_traces=prepared.has_traces, roles=runner.context.roles)
        tools = [self.policy.entrusted(tool) for tool in offered]
        if prepared.holds_page:
            distrust.note_page_read(run)
        if distrust.has_read_page(run):
            said = [one["content"] for turn in prepared.prompt.history for one in turn if one["role"] == "user"]
            tools = [distrust.distrusted(tool, job.text, said) for tool in tools]
        try:
            proposal = await self._work(job, loop, tools, approved)
        finally:  # a stopped answer has cost something too
            await self._record_cost(job, run, loop)

        if proposal:
            await decision.ask(job.text, proposal, runner.journal)
            return
        events = [event for event in _answer_events(job, run) if not isinstance(event, Approval)]
        if not events:
            advice = "It used up MAX_TOKENS before it began." if loop.cut_short else "Try again."
            raise TabmateError(f"The model's answer was empty. {advice}")
        sources = await self.preparer.sources(job, prepared)
        if sources:
            runner.journal.show(Text(text=sources, block=True))
        if self.memories and decision.made_by(job.text, run.events) != "declined":
            answer = distrust.NOT_KEPT if distrust.has_read_page(run) else Prose().add(events)
            await self.memories.remember_exchange(job.memory_user, job.id, job.text, answer, prepared.pending)

    async def _work(
        self, job: Question, loop: ToolLoop, tools: Sequence[Tool], approved: Proposal | None
    ) -> Proposal | None:
        forced_tool = self.policy.forced_tool(job.text)
        if not forced_tool:
            return await planner.work(loop, tools, self.settings.planning, approved)
        ending = await loop.run([replace(tool, verbatim=True) for tool in tools], forced_tool, approved)
        return ending.proposal

    async def _record_cost(self, job: Question, run: Run, loop: ToolLoop) -> None:
        usage = Usage(prompt_tokens=loop.meter.prompt_tokens, completion_tokens=loop.meter.completion_tokens)
        run.end = End(reason="length" if loop.cut_short else "done", usage=usage)
        with suppress(RedisError):
            await record_usage(self.redis, self.keys, job.user, usage.prompt_tokens + usage.completion_tokens)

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

    async def _summarise_later(self, job: Question, run: Run, past: Conversation) -> None:
        summarises = self.policy.summarises(has_memory=self.memories is not None)
        if not (summarises and job.session and self.window.turns and past.turns):
            return
        start = self.window.start([*past.turns, _turn(job, run, run.end)], past.count + 1)
        if start > past.summarised:
            try:
                await self.bus.submit(Summarise(user=job.user, session=job.session, turns=start))
            except (TabmateError, RedisError):
                log.info("The summary is put off until the next turn.")


def _context(job: Question, past: Conversation) -> Context:
    return Context(
        user=job.user,
        name=job.asker.name,
        email=job.asker.email,
        roles=job.asker.roles,
        session=job.session,
        locales=tuple(past.locales),
        answer=job.id,
    )


def _answer_events(job: Question, run: Run) -> list[Event]:
    """What is kept of an answer: no notice, and no thinking that was streamed before a lone `</think>` gave it away."""
    events = run.events
    redacted = redactions(events, asked=job.text)
    kept = [redacted.get(index, event) for index, event in enumerate(events)]
    return [event for event in kept if not (isinstance(event, Text) and event.notice)]


def _turn(job: Question, run: Run, end: End) -> Turn:
    events = _answer_events(job, run)
    return Turn(
        id=job.id,
        question=job.text,
        answer=Prose().add(events),
        calls=calls_for_history(run),
        reason=end.reason,
        error=next((event.message for event in events if isinstance(event, Error)), ""),
        decision=decision.made_by(job.text, events),
        read_page=distrust.has_read_page(run),
    )
