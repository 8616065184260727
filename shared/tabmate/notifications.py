"""Putting the findings of exported traces where a session's next poll finds them."""

from collections.abc import Sequence

from redis.asyncio.client import Pipeline

from tabmate.markdown import findings
from tabmate.stores.sessions import Session, Sessions
from tabmate.stores.traces.store import StoredTrace, TraceStore


async def announce(traces: Sequence[StoredTrace], session: Session, store: TraceStore, sessions: Sessions) -> None:
    async def tell(news: list[StoredTrace], pipe: Pipeline) -> None:
        await sessions.tell(session.id, findings.summary(news, session.base_url), pipe)

    await store.untold(session.user, session.id, traces, tell=tell)


async def catch_up(session: Session, store: TraceStore, sessions: Sessions) -> None:
    """The page load that activates the copilot comes before its session does."""
    if adopted := await store.adopt(session.user, session.id):
        await announce(adopted, session, store, sessions)
