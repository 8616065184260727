"""What the caller has spent, and may still spend; and for a maintainer, what everyone has."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel

from tabmate.errors import Forbidden
from tabmate.stores.usage import KEPT_DAYS, DailyUsage, team_usage
from tabmate_gateway.access.limits import Usage
from tabmate_gateway.routing import ChatCaller, ProblemsCaller, signed_in_router
from tabmate_gateway.state import Gateway

router = signed_in_router("Usage")


class TeamUsage(BaseModel):
    usage: list[DailyUsage]


@router.get("/usage")
async def read_usage(gateway: Gateway, caller: ChatCaller) -> Usage:
    """The caller's own figures and limits. Asking uses up nothing."""
    return await gateway.limits.usage(caller.id)


@router.get("/usage/team")
async def read_team_usage(
    gateway: Gateway, caller: ProblemsCaller, days: Annotated[int, Query(ge=1, le=KEPT_DAYS)] = 30
) -> TeamUsage:
    """For a maintainer: each user's questions, tokens and tool calls, counted by day, the newest day first."""
    if not caller.is_maintainer:
        raise Forbidden("Only a maintainer may see the team's usage. They are named in MAINTAINERS.")
    return TeamUsage(usage=await team_usage(gateway.redis, gateway.keys, days))
