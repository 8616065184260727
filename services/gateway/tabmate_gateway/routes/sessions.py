"""A session is one conversation, as a rule in one browser tab."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Request
from pydantic import BaseModel, Field

from tabmate.analysis.wording import line
from tabmate.jobs.events import EndReason
from tabmate.jobs.questions import Question
from tabmate.stores.sessions import Turn
from tabmate.stores.sessions.turns import Decision
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.sightings import note_start
from tabmate_gateway.state import Gateway, State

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
    error: str = Field(description="Why the turn's answer failed, or empty.")
    decision: Decision | None = Field(description="Set when the question only approved or declined a tool's call.")
    role: Speaker
    content: str
    created_at: datetime


class SessionWithMessages(Session):
    messages: list[Message]
    unanswered: Message | None = Field(description="The last question, if it failed before any text.")
    notices: list[Notice] = Field(description="The last hundred things that it was told of traces, oldest first.")
    running_answer: str | None = Field(description="The id of the answer that is being written, if one is.")
    running_question: str | None = Field(description="What that answers.")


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
    sessions = await gateway.sessions.of_user(caller.id)
    running = await _running_questions(gateway, [session.id for session in sessions if not session.turns])
    asked = {id: question.text for id, question in running.items()}
    listed = [
        ListedSession(
            id=session.id,
            title=line(session.first_question or asked.get(session.id, ""), _TITLE_CHARACTERS),
            turns=session.turns + (session.id in asked),
            created_at=session.created_at,
            last_used=session.last_used_at,
        )
        for session in sessions
    ]
    return Sessions(sessions=listed)


@router.get("/sessions/{id}")
async def read_session(id: str, gateway: Gateway, caller: ChatCaller) -> SessionWithMessages:
    session = await gateway.sessions.use(id, caller.id, "read")
    # In this order, an answer that ends meanwhile is among the messages, and not also running.
    running = (await _running_questions(gateway, [id])).get(id)
    transcript = await gateway.sessions.transcript(id)
    if running and any(turn.id == running.id for turn in transcript.all):
        running = None
    notices = [
        Notice(id=notice.id, content=notice.markdown, created_at=notice.at)
        for notice in await gateway.notices.of_session(id)
    ]
    return SessionWithMessages(
        id=id,
        locales=session.locales,
        user=caller.id,
        messages=[message for turn in transcript.turns for message in _messages(turn)],
        unanswered=_messages(transcript.unanswered)[0] if transcript.unanswered else None,
        notices=notices,
        running_answer=running.id if running else None,
        running_question=running.text if running else None,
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


async def _running_questions(gateway: State, sessions: Sequence[str]) -> dict[str, Question]:
    jobs = await gateway.bus.running_jobs(sessions)
    return {session: Question.model_validate_json(job) for session, job in jobs.items()}


def _messages(turn: Turn) -> list[Message]:
    asked = Message(
        id=turn.id,
        reason=turn.reason,
        error=turn.error,
        decision=turn.decision,
        role="user",
        content=turn.question,
        created_at=turn.at,
    )
    return [asked, asked.model_copy(update={"role": "assistant", "content": turn.answer})] if turn.answer else [asked]
