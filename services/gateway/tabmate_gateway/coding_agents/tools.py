"""The tools. A coding agent reads their docstrings, and each shows only what its caller may see."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field
from redis.exceptions import RedisError

from tabmate.errors import NotFound, TabmateError
from tabmate.problems.problem import Problem, Status
from tabmate.stores.scopes import Viewer
from tabmate.stores.traces.entries import ListedTrace
from tabmate_gateway.coding_agents import problem_text, trace_text
from tabmate_gateway.failures import as_sentence
from tabmate_gateway.searching import has_every_word
from tabmate_gateway.state import State

_POLL_SECONDS = 0.25

ProblemId = Annotated[str, Field(max_length=100, description="The problem's id, from list_problems.")]


@dataclass(frozen=True)
class _Call:
    gateway: State
    viewer: Viewer
    base_url: str


async def list_problems(
    context: Context,
    status: Literal[Status, "all"] = "open",
    query: Annotated[str, Field(max_length=500, description="Words that must all occur: a route, file or table.")] = "",
    offset: Annotated[int, Field(ge=0, description="How many to skip, to read on.")] = 0,
) -> str:
    """List the app's problems, such as N+1 queries, slow queries, slow functions and errors, worst first."""
    with _call_in(context) as call:
        problems = await call.gateway.problems.visible(call.viewer)
    if not problems:
        return problem_text.none_known(call.viewer.is_maintainer)
    chosen = [one for one in problems if status in ("all", one.status) and has_every_word(one.searchable, query)]
    return problem_text.listing(chosen, offset, left_out=len(problems) - len(chosen))


async def get_problem(context: Context, id: ProblemId) -> str:
    """Read one problem: its whole statement, its line, its plan or stack trace, and the change that fixes it."""
    with _call_in(context) as call:
        problem = await call.gateway.problems.get(call.viewer, id.strip())
        examples = await call.gateway.traces.examples_of(problem, call.viewer)
        latest = await call.gateway.traces.report(examples[0].token) if examples else None
    return problem_text.in_full(problem, examples, latest, call.base_url)


async def get_trace(
    context: Context,
    id: Annotated[str, Field(max_length=100, description="The trace's id. Without it, the newest trace.")] = "",
) -> str:
    """Read the trace of one request: its findings, its slowest functions, and its spans with their lines of code."""
    with _call_in(context) as call:
        trace = await _find_trace(call, id.strip())
        report = await call.gateway.traces.report(trace.token) if trace else None
        if not (trace and report):
            raise NotFound("There is no such trace, or it has expired." if id else "There is no trace yet.")
    return trace_text.in_full(trace, report, call.base_url)


async def check_fix(
    context: Context,
    id: ProblemId,
    wait_seconds: Annotated[float, Field(ge=0, le=30, description="How long to wait for traces to arrive.")] = 10,
) -> str:
    """Say whether a problem is fixed. First make its request of the changed app, three times, under tracing."""
    with _call_in(context) as call:
        problem = await _once_judged(call, id.strip(), wait_seconds)
        traces = await call.gateway.traces.visible(call.viewer)
    latest = next((trace for trace in traces if _is_a_later_run(trace, problem)), None)
    return problem_text.fix_status(problem, latest)


TOOLS = (list_problems, get_problem, get_trace, check_fix)


@contextmanager
def _call_in(context: Context) -> Iterator[_Call]:
    """Who is calling. The SDK hides the text of every error but a `ToolError`, so ours become that."""
    request = context.request_context.request
    assert request is not None
    try:
        yield _Call(request.app.state.gateway, request.state.caller.viewer, str(request.base_url))
    except (TabmateError, RedisError) as error:
        raise ToolError(as_sentence(error).message) from None


async def _once_judged(call: _Call, id: str, seconds: float) -> Problem:
    """An agent asks straight after its requests, while the app's exporter still holds their traces."""
    deadline = time.monotonic() + seconds
    problem = at_first = await call.gateway.problems.get(call.viewer, id)
    while not problem.fix and problem.count == at_first.count and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        problem = await call.gateway.problems.get(call.viewer, id)
    return problem


async def _find_trace(call: _Call, id: str) -> ListedTrace | None:
    if id:
        return await call.gateway.traces.find(call.viewer, id)
    return next(iter(await call.gateway.traces.visible(call.viewer)), None)


def _is_a_later_run(trace: ListedTrace, problem: Problem) -> bool:
    is_later = trace.position / 1e6 > problem.last_seen.timestamp()
    is_its_route = (trace.entry.service, trace.entry.route) == (problem.request_service, problem.route)
    return is_later and is_its_route and problem.id not in trace.entry.problems
