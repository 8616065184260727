"""What a poll is told: the session's outbox, and an answer that was finished after its reader left the page."""

from tabmate.jobs.events import End, Text
from tabmate.markdown import escape
from tabmate.stores.sessions import Session
from tabmate_gateway.state import State
from tabmate_gateway.surfaces.sidebar import Sidebar

_QUOTED_CHARACTERS = 200


async def news_for(gateway: State, session: Session) -> str:
    answer = await _abandoned_answer(gateway, session) if session.abandoned else ""
    return "\n\n".join(filter(None, [*session.news, answer]))


async def _abandoned_answer(gateway: State, session: Session) -> str:
    if await gateway.bus.running(session.id) == session.abandoned:
        return ""
    await gateway.sessions.set_abandoned(session.id, "")
    for turn in await gateway.sessions.turns(session.id, last=1):
        if turn.id == session.abandoned and (turn.reason != "stopped" or turn.calls):
            question = Text(text=f"> {escape(turn.question[:_QUOTED_CHARACTERS])}", block=True)
            failure = [Text(text="⚠️ This answer could not be finished.", block=True)] if turn.reason == "failed" else []
            return Sidebar().markdown([question, Text(text=turn.answer), *failure, End()])
    return ""
