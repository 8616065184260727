"""An answer with no model call: code chooses a tool, and its result is the answer."""

from dataclasses import replace

import orjson
import structlog

from tabmate.errors import TabmateError
from tabmate_llm_worker.approvals.pending import Proposal
from tabmate_llm_worker.model.replies import ToolCall
from tabmate_llm_worker.policy import DirectCall
from tabmate_llm_worker.toolbox import Toolbox
from tabmate_llm_worker.tools.outcomes import Failure, NeedsApproval, Outcome
from tabmate_llm_worker.tools.runner import ToolRunner, log_call
from tabmate_llm_worker.tools.tool import Tool

log = structlog.get_logger()


async def call_directly(direct_call: DirectCall, toolbox: Toolbox, runner: ToolRunner) -> Proposal | None:
    """Returns the call if it needs approval first."""
    call = ToolCall(name=direct_call.tool, arguments=orjson.dumps(dict(direct_call.arguments)).decode())
    [outcome] = await runner.run([call], [_tool(call, toolbox, runner)])
    if isinstance(outcome, NeedsApproval):
        return Proposal(calls=[call], shown=[outcome.shown], direct=True)
    _raise_if_failed(call, outcome, runner)
    return None


async def call_approved(approved: Proposal, toolbox: Toolbox, runner: ToolRunner) -> None:
    [call] = approved.calls
    [outcome] = await runner.run_approved(approved, [_tool(call, toolbox, runner)])
    _raise_if_failed(call, outcome, runner)


def _tool(call: ToolCall, toolbox: Toolbox, runner: ToolRunner) -> Tool:
    tool = toolbox.find(call.name, runner.context.roles)
    if not tool:
        log_call(runner.context.user, call.name, "refused", None)
        raise TabmateError(f"This prompt needs the tool {call.name}, which is not available to you.")
    return replace(tool, verbatim=True)


def _raise_if_failed(call: ToolCall, outcome: Outcome, runner: ToolRunner) -> None:
    if not isinstance(outcome, Failure):
        return
    if not outcome.from_tool:
        raise TabmateError(outcome.reason)
    log.warning("A prompt's tool failed.", tool=call.name, cause=outcome.reason)
    raise TabmateError(f"The tool {call.name} failed. The log has the cause, under job {runner.context.answer}.")
