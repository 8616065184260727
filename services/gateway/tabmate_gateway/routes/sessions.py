"""A session is one conversation, as a rule in one browser tab."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Request
from pydantic import BaseModel, Field

from tabmate.analysis.wording import line
from tabmate.jobs.events import EndReason
from tabmate.stores.sessions import Turn
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.sightings import note_start
from tabmate_gateway.state import Gateway

router = signed_in_router("Sessions")

Speaker = Literal["user", "assistant"]

_TITLE_CHARACTERS = 80


class NewSession(BaseModel):
    locales: list[Annotated[str, Field(max_length=100)]] = Field([], max_length=100, examples=[["en-US", "en"]])


class Session(BaseModel):
    id: str
    locales: list[str]
    user: str


class ListedSession(BaseModel):
    id: str
    title: str = Field(description="The start of its first question, or empty.")
    turns: int
    created_at: datetime
    last_used: datetime


class Sessions(BaseModel):
    sessions: list[ListedSession]


class Notice(BaseModel):
    id: str
    content: str
    created_at: datetime


class Message(BaseModel):
    id: str = Field(description="Of the turn, so a question and its answer share it.")
    reason: EndReason = Field(description="How the turn's answer ended.")
    role: Speaker
    content: str
    created_at: datetime


class SessionWithMessages(Session):
    messages: list[Message]
    notices: list[Notice] = Field(description="The last hundred things that it was told of traces, oldest first.")
    running_answer: str | None = Field(description="The id of the answer that is being written, if one is.")


@router.post("/sessions", status_code=201)
async def create_session(
    request: Request, gateway: Gateway, caller: ChatCaller, body: NewSession | None = None
) -> Session:
    locales = body.locales if body else []
    session = await gateway.sessions.create(caller.id, locales, str(request.base_url), keep=gateway.limits.max_sessions)
    await note_start(request, session, gateway)
    await gateway.late_delivery.catch_up(session)
    return Session(id=session.id, locales=session.locales, user=caller.id)


@router.get("/sessions")
async def list_sessions(gateway: Gateway, caller: ChatCaller) -> Sessions:
    """The caller's, newest first."""
    listed = [
        ListedSession(
            id=session.id,
            title=line(session.first_question, _TITLE_CHARACTERS),
            turns=session.turns,
            created_at=session.created_at,
            last_used=session.last_used_at,
        )
        for session in await gateway.sessions.of_user(caller.id)
    ]
    return Sessions(sessions=listed)


@router.get("/sessions/{id}")
async def read_session(id: str, gateway: Gateway, caller: ChatCaller) -> SessionWithMessages:
    session = await gateway.sessions.use(id, caller.id, "read")
    # In this order, an answer that ends meanwhile is among the messages, and not also running.
    running = await gateway.bus.running(id)
    turns = await gateway.sessions.turns(id)
    if turns and turns[-1].id == running:
        running = None
    messages = [
        Message(id=turn.id, reason=turn.reason, role=role, content=content, created_at=turn.at)
        for turn in turns
        for role, content in _sides(turn)
        if content
    ]
    notices = [
        Notice(id=notice.id, content=notice.markdown, created_at=notice.at)
        for notice in await gateway.notices.of_session(id)
    ]
    return SessionWithMessages(
        id=id, locales=session.locales, user=caller.id, messages=messages, notices=notices, running_answer=running
    )


@router.delete("/sessions/{id}")
async def delete_session(id: str, gateway: Gateway, caller: ChatCaller) -> dict[str, str]:
    """Delete its history, its uploads and what was remembered from it, and end its links."""
    await gateway.sessions.use(id, caller.id, "read")
    running = await gateway.bus.running(id)
    await gateway.bus.stop(id)
    await gateway.traces.delete_session(caller.id, id)
    await gateway.sessions.delete(caller.id, id, running)
    return {}


def _sides(turn: Turn) -> list[tuple[Speaker, str]]:
    return [("user", turn.question), ("assistant", turn.answer)]
