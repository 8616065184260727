"""Everything that a route depends on, built once for the process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Self

from fastapi import Depends, Request

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.bus.client import Bus
from tabmate.recorder import LateDelivery, Recorder
from tabmate.runtime.connection import connect
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate.stores.claims import Claims
from tabmate.stores.deleting import Deleter, keep_rewriting
from tabmate.stores.exports import Exports
from tabmate.stores.keys import Keys
from tabmate.stores.problems import ProblemStore
from tabmate.stores.routes import RouteStore
from tabmate.stores.sessions import Sessions
from tabmate.stores.sessions.notices import Notices
from tabmate.stores.sightings import Sightings
from tabmate.stores.traces.store import TraceStore
from tabmate_gateway.access.body_budget import BodyBudget
from tabmate_gateway.access.limits import Limits
from tabmate_gateway.access.pages import PageAccess
from tabmate_gateway.access.sign_in import SignIn


class State:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = load_agent_folder(settings)
        self.redis, self.keys = connect(settings), Keys(settings.agent_name)
        self.bus = Bus(self.redis, self.keys)
        self.sessions = Sessions(self.redis, self.keys)
        self.deleter = Deleter(self.redis, self.keys)
        self.traces = TraceStore(self.redis, self.keys)
        self.problems = ProblemStore(self.redis, self.keys)
        self.routes = RouteStore(self.redis, self.keys)
        self.notices = Notices(self.redis, self.keys)
        self.sightings = Sightings(self.redis, self.keys)
        self.claims = Claims(self.redis, self.keys)
        self.exports = Exports(self.redis, self.keys)
        self.late_delivery = LateDelivery(self.redis, self.keys, Recorder(self.redis, self.keys))
        self.sign_in = SignIn(settings)
        self.limits = Limits(settings, self.redis, self.keys)
        self.page_access = PageAccess(settings, self.folder.manifest, self.redis, self.keys)
        self.body_budget = BodyBudget()

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Self]:
        rewrites = self.settings.redis_rewrite
        rewriting = [keep_rewriting(self.redis, self.keys, lambda: self.bus.last_upload)] if rewrites else []
        async with self.redis, self.sign_in, self.bus.listening(), running(*rewriting):
            yield self


async def _state(request: Request) -> State:
    state: State = request.app.state.gateway
    return state


Gateway = Annotated[State, Depends(_state)]
