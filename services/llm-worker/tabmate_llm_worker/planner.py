"""A task of several steps: show a plan, work through it, and revise it when a step fails."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from tabmate.jobs.events import Plan
from tabmate_llm_worker.approvals.pending import PlanProgress, Proposal
from tabmate_llm_worker.loop import ToolLoop
from tabmate_llm_worker.policy import Planning
from tabmate_llm_worker.tools.functions import READ_ONLY, as_tool
from tabmate_llm_worker.tools.outcomes import Failure, Outcome, Planned
from tabmate_llm_worker.tools.tool import Tool

MAX_STEPS, MAX_REVISIONS = 8, 2
_STEP_CHARACTERS = 200

_DO = "Now do only step {number}: {step}\nThen say briefly what came of it."
_REVISE = "That step failed. Call plan with other steps for what is left. If there is no way, say what went wrong."
_CONCLUDE = "Now give the final answer to my request, briefly. Say so if something could not be done."


async def plan(steps: Annotated[list[str], Field(max_length=MAX_STEPS, description="Short, and in order.")]) -> Outcome:
    """Make a plan, only for a task that takes several steps with tools. Call it again to replace the steps left."""
    steps = [" ".join(step.split())[:_STEP_CHARACTERS] for step in steps if step.strip()]
    return Planned(steps) if steps else Failure("A plan needs steps.")


PLAN = as_tool(plan, READ_ONLY)


async def work(
    loop: ToolLoop, tools: Sequence[Tool], planning: Planning, approved: Proposal | None = None
) -> Proposal | None:
    """Answer, going on from the `approved` calls if there are any. Returns the calls that now need approval.

    Planning is a tool, so a simple question pays no model call for the decision not to plan.
    """
    if approved and approved.plan:
        return await _follow(loop, tools, approved.plan.model_copy(deep=True), approved)
    if not loop.policy.plans(planning):
        ending = await loop.run(tools, approved=approved)
        return ending.proposal

    ending = await loop.run([*tools, PLAN], PLAN.name if planning == "always" else None, approved)
    if not ending.plan:
        return ending.proposal
    progress = PlanProgress(steps=list(ending.plan))
    loop.journal.show(Plan(steps=progress.steps, change="made", step=0))
    return await _follow(loop, tools, progress)


async def _follow(
    loop: ToolLoop, tools: Sequence[Tool], progress: PlanProgress, approved: Proposal | None = None
) -> Proposal | None:
    def report(change: Literal["started", "failed", "revised", "finished"]) -> None:
        loop.journal.show(Plan(steps=progress.steps, change=change, step=progress.current))

    while progress.current < len(progress.steps):
        report("started")
        may_revise = progress.revisions < MAX_REVISIONS and loop.policy.revises_plans
        loop.prompt.instruct(_DO.format(number=progress.current + 1, step=progress.steps[progress.current]))
        ending = await loop.run([*tools, PLAN] if may_revise else tools, approved=approved)
        approved = None
        if ending.proposal:
            return ending.proposal.model_copy(update={"plan": progress})
        if ending.failed:
            report("failed")
            if not may_revise:
                break
            if not ending.plan:
                loop.prompt.instruct(_REVISE)
                ending = await loop.run([PLAN])
            if not ending.plan:
                return None  # the model has said what could not be done
        if ending.plan:
            progress.steps[progress.current :] = ending.plan
            progress.revisions += 1
            report("revised")
        else:
            progress.current += 1
    report("finished")
    loop.prompt.instruct(_CONCLUDE)
    await loop.run([])
    return None
