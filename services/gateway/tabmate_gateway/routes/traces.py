"""Every trace that the caller may see, and the figures of their routes."""

import asyncio
from typing import Annotated

from fastapi import Query, Request
from pydantic import BaseModel, BeforeValidator, Field

from tabmate.analysis.compare.two_runs import RunComparison, compare_runs
from tabmate.analysis.kinds import KINDS
from tabmate.analysis.report import TraceSummary
from tabmate.errors import NotFound
from tabmate.stores.traces.entries import TraceEntry
from tabmate_gateway.routing import ProblemsCaller, signed_in_router
from tabmate_gateway.searching import Search, has_every_word
from tabmate_gateway.state import Gateway
from tabmate_gateway.surfaces.problems import TraceItem

router = signed_in_router("Traces")

_PAGE = 100
_GONE = "There is no such trace, or it has expired."


class TracePage(BaseModel):
    traces: list[TraceItem]
    total: int = Field(description="How many there are on all pages.")
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class TraceInFull(TraceItem):
    summary: TraceSummary


class RouteItem(BaseModel):
    service: str
    route: str
    count: int
    errors: int
    p50_ms: float = Field(description="Of the latest 500 requests, as is `p95_ms`.")
    p95_ms: float


class Routes(BaseModel):
    routes: list[RouteItem]


@router.get("/traces")
async def list_traces(
    request: Request,
    gateway: Gateway,
    caller: ProblemsCaller,
    q: Search = "",
    service: Annotated[str, Query(description="With `route`, only the requests that count towards that route.")] = "",
    route: str = "",
    limit: Annotated[int, Query(ge=1, le=1000), BeforeValidator(lambda given: given or _PAGE)] = _PAGE,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{0,20}$", description="The `next` of the page before.")] = "",
) -> TracePage:
    """Newest first: those of all the caller's sessions and, for a maintainer, all exports."""
    visible = await gateway.traces.visible(caller.viewer)
    found = [trace for trace in visible if _is_of(trace.entry, service, route) and _matches(trace.entry, q)]
    rest = [trace for trace in found if not cursor or trace.position < int(cursor)]
    return TracePage(
        traces=[TraceItem.of(trace, str(request.base_url)) for trace in rest[:limit]],
        total=len(found),
        next=str(rest[limit - 1].position) if len(rest) > limit else None,
    )


@router.get("/traces/{id}")
async def read_trace(id: str, request: Request, gateway: Gateway, caller: ProblemsCaller) -> TraceInFull:
    """With its findings, and its slowest operations and statements."""
    trace = await gateway.traces.find(caller.viewer, id)
    loaded = await gateway.traces.load([trace]) if trace else []
    if not (trace and loaded):
        raise NotFound(_GONE)
    return TraceInFull(**dict(TraceItem.of(trace, str(request.base_url))), summary=loaded[0].summary)


@router.get("/traces/{id}/comparison")
async def compare_traces(
    id: str,
    before: Annotated[str, Query(description="The earlier trace's id.")],
    gateway: Gateway,
    caller: ProblemsCaller,
) -> RunComparison:
    """Whether it did the same work as an earlier trace, and how its findings, queries and operations changed."""
    reports = []
    for one in (before, id):
        trace = await gateway.traces.find(caller.viewer, one)
        report = await gateway.traces.report(trace.token) if trace else None
        if not report:
            raise NotFound(_GONE)
        reports.append(report)
    return await asyncio.to_thread(compare_runs, *reports)


@router.delete("/traces/{id}")
async def delete_trace(id: str, gateway: Gateway, caller: ProblemsCaller) -> dict[str, str]:
    """Its links end. An export stays in the team's list, under a new link, unless a maintainer deletes it."""
    if not await gateway.traces.delete(caller.viewer, id):
        raise NotFound(_GONE)
    await gateway.deleter.delete()
    return {}


@router.get("/routes")
async def list_routes(gateway: Gateway, caller: ProblemsCaller) -> Routes:
    """The busiest first."""
    routes = [
        RouteItem(
            service=figures.service,
            route=figures.route,
            count=figures.count,
            errors=figures.errors,
            p50_ms=figures.percentile(0.5),
            p95_ms=figures.percentile(0.95),
        )
        for figures in await gateway.routes.visible(caller.viewer)
    ]
    return Routes(routes=routes)


def _is_of(trace: TraceEntry, service: str, route: str) -> bool:
    if not (service or route):
        return True
    return service in ("", trace.service) and route in ("", trace.route) and not trace.is_example


def _matches(trace: TraceEntry, search: str) -> bool:
    kinds = [*trace.kinds, *trace.served_kinds]
    titles = (KINDS[kind].title for kind in kinds)
    outcome = str(trace.listed_status or ""), "failed" if trace.failed else ""
    text = " ".join([trace.name, trace.service, trace.route, trace.path, *outcome, *kinds, *titles])
    return has_every_word(text, search, ids=[trace.trace_id, *trace.problems])
