"""Problems: the same finding across traces. A maintainer sees the team's, and anyone else those that they met."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import BaseModel

from tabmate.problems.items import ProblemItem
from tabmate.problems.problem import Status
from tabmate_gateway.routing import ProblemsCaller, signed_in_router
from tabmate_gateway.searching import Search, has_every_word
from tabmate_gateway.state import Gateway
from tabmate_gateway.surfaces.bug_report import bug_report
from tabmate_gateway.surfaces.problems import ProblemInFull

router = signed_in_router("Problems")


class Problems(BaseModel):
    problems: list[ProblemItem]


class NewStatus(BaseModel):
    status: Status


@router.get("/problems")
async def list_problems(
    gateway: Gateway,
    caller: ProblemsCaller,
    status: Annotated[Literal[Status, ""], Query(description="Without it, all.")] = "",
    q: Search = "",
) -> Problems:
    """Failures first, then by the time at stake in all."""
    problems = await gateway.problems.visible(caller.viewer)
    chosen = (one for one in problems if status in ("", one.status) and has_every_word(one.searchable, q))
    return Problems(problems=[ProblemItem.of(problem) for problem in chosen])


@router.get("/problems/{id}")
async def read_problem(id: str, request: Request, gateway: Gateway, caller: ProblemsCaller) -> ProblemInFull:
    problem = await gateway.problems.get(caller.viewer, id)
    examples = await gateway.traces.examples_of(problem, caller.viewer)
    return ProblemInFull.with_examples(problem, examples, str(request.base_url))


@router.patch("/problems/{id}")
async def set_problem_status(
    id: str, body: NewStatus, request: Request, gateway: Gateway, caller: ProblemsCaller
) -> ProblemInFull:
    """A maintainer mutes for everyone, and anyone else for themselves. So it is with `fixed`, which records who
    said so. `open` unmutes, or reopens what was fixed."""
    match body.status:
        case "muted":
            problem = await gateway.problems.mute(caller.viewer, id, caller.name)
        case "fixed":
            problem = await gateway.problems.mark_fixed(caller.viewer, id, caller.name)
        case "open":
            problem = await gateway.problems.open(caller.viewer, id, caller.name)
    examples = await gateway.traces.examples_of(problem, caller.viewer)
    return ProblemInFull.with_examples(problem, examples, str(request.base_url))


@router.get("/problems/{id}/report", response_class=Response, responses={200: {"content": {"text/markdown": {}}}})
async def read_bug_report(id: str, request: Request, gateway: Gateway, caller: ProblemsCaller) -> Response:
    """Markdown to paste into a tracker. The waterfalls that it links to are kept for as long as the problem."""
    problem = await gateway.problems.get(caller.viewer, id)
    examples = await gateway.traces.examples_of(problem, caller.viewer)
    latest = await gateway.traces.report(examples[0].token) if examples else None
    linked = await gateway.problems.keep_for_links(caller.viewer, id, examples)
    markdown = bug_report(problem, linked, latest, str(request.base_url))
    return Response(markdown, media_type="text/markdown", headers={"X-Content-Type-Options": "nosniff"})
