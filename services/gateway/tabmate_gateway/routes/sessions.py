"""A session is one conversation, as a rule in one browser tab."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Request
from pydantic import BaseModel, Field

from tabmate.notifications import catch_up
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway

router = signed_in_router("Sessions")


class NewSession(BaseModel):
    locales: list[Annotated[str, Field(max_length=100)]] = Field([], max_length=100, examples=[["en-US", "en"]])


class Session(BaseModel):
    id: str
    locales: list[str]
    user: str


class Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str
    created_at: datetime


class SessionWithMessages(Session):
    messages: list[Message]
    running_answer: str | None = Field(description="The id of the answer that is being written, if one is.")


@router.post("/sessions", status_code=201)
async def create_session(
    request: Request, gateway: Gateway, caller: ChatCaller, body: NewSession | None = None
) -> Session:
    locales = body.locales if body else []
    session = await gateway.sessions.create(caller.id, locales, str(request.base_url), keep=gateway.limits.max_sessions)
    await catch_up(session, gateway.traces, gateway.sessions)
    return Session(id=session.id, locales=session.locales, user=caller.id)


@router.get("/sessions/{id}")
async def read_session(id: str, gateway: Gateway, caller: ChatCaller) -> SessionWithMessages:
    session = await gateway.sessions.use(id, caller.id, "read")
    # In this order, an answer that ends meanwhile is among the messages, and not also running.
    running, turns = await gateway.bus.running(id), await gateway.sessions.turns(id)
    messages = [
        message
        for turn in turns
        for message in (
            Message(role="user", content=turn.question, created_at=turn.at),
            Message(role="assistant", content=turn.answer, created_at=turn.at),
        )
        if message.content
    ]
    running = None if turns and turns[-1].id == running else running
    return SessionWithMessages(
        id=id, locales=session.locales, user=caller.id, messages=messages, running_answer=running
    )


@router.delete("/sessions/{id}")
async def delete_session(id: str, gateway: Gateway, caller: ChatCaller) -> dict[str, str]:
    """Delete its history and its traces. What was remembered stays until `DELETE /memories`."""
    await gateway.sessions.use(id, caller.id, "read")
    await gateway.bus.stop(id)
    await gateway.traces.delete_session(caller.id, id)
    await gateway.sessions.delete(caller.id, id)
    return {}
