"""Asking, stopping, and picking an answer up again."""

import hashlib
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import structlog
from fastapi import Header, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from redis.exceptions import RedisError

from tabmate.bus.client import Repeated
from tabmate.bus.feed import Feed
from tabmate.errors import NotFound, OverLimit, TabmateError
from tabmate.jobs.events import End, Error, Event, Text
from tabmate.jobs.questions import MAX_QUESTION, Question
from tabmate.stores.sessions import Session
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway, State
from tabmate_gateway.streaming import EventStream, whole
from tabmate_gateway.surfaces import typed
from tabmate_gateway.surfaces.sidebar import Sidebar, text_frame

log = structlog.get_logger()
router = signed_in_router("Questions")

# A silent recording is sent on as an empty question.
_NOTHING_ASKED = "I didn't catch anything. Try again, or type your question."
_STREAM: dict[str, Any] = {"text/event-stream": {}}
_KEY = "Makes it `resumable`. The same request with the same key is not asked again, and gets the first one's answer."


class Asking(BaseModel):
    question: str = Field(max_length=MAX_QUESTION, examples=["Why was that slow?"])
    resumable: bool = Field(False, description="Go on after a hang-up, to be read at `…/answers/{X-Answer-Id}`.")
    trace: str | None = Field(None, max_length=500, description="The id of the trace that this is about.")
    problem: str | None = Field(None, max_length=100, description="The id of the problem that this is about.")
    approval: str | None = Field(
        None,
        max_length=100,
        description="The `id` of the request that this replies to. A `yes` or `no` decides that one, or nothing.",
    )


@router.post("/sessions/{id}/questions", responses={200: {"content": _STREAM}})
async def ask(
    id: str,
    body: Asking,
    request: Request,
    gateway: Gateway,
    caller: ChatCaller,
    idempotency_key: Annotated[str, Header(max_length=200, description=_KEY)] = "",
) -> Response:
    """The answer as the extension's event stream, or with `Accept: application/json` whole, as `{steps}`."""
    session = await gateway.sessions.use(id, caller.id)
    accepted = request.headers.get("accept", "").lower()
    streamed = "application/json" not in accepted or "text/event-stream" in accepted
    if not body.question.strip():
        if streamed:
            return Response(text_frame(_NOTHING_ASKED), media_type="text/event-stream")
        return JSONResponse({"steps": [{"action": "message", "value": _NOTHING_ASKED}]})

    resumable = body.resumable or bool(idempotency_key)
    sidebar = Sidebar(heard=body.question if session.just_said(body.question) else "")
    deliver_later = streamed and not resumable and gateway.folder.manifest.options.finish_abandoned_answers
    job = Question(
        user=caller.id,
        asker=caller.asker,
        session=id,
        text=body.question,
        trace=body.trace or "",
        problem=body.problem or "",
        approval=body.approval,
    )
    if idempotency_key:
        digest = hashlib.blake2b(repr((id, idempotency_key, body.model_dump_json())).encode(), digest_size=16)
        job = job.model_copy(update={"id": digest.hexdigest()})
    try:
        feed = await _submit(gateway, job, session, detached=resumable or deliver_later, once=bool(idempotency_key))
    except Repeated:
        try:
            feed = await gateway.bus.follow(job.id, lane=id)
        except NotFound:
            events = await _stored_answer(gateway, id, job.id)
            if not streamed:
                return _whole_answer(sidebar, events, job.id)
            frames = b"".join(sidebar.frames(events))
            return Response(frames, media_type="text/event-stream", headers={"X-Answer-Id": job.id})

    async def leave_for_poll() -> None:
        """An approved call runs on after its reader has left the page, who must still learn how it ended."""
        if deliver_later or (sidebar.has_approved and not resumable):
            with suppress(RedisError):
                await gateway.sessions.set_abandoned(id, job.id)

    if streamed:
        return EventStream(feed, sidebar.frames, on_hang_up=leave_for_poll)
    return _whole_answer(sidebar, await whole(request, feed), job.id)


@router.post("/sessions/{id}/stop")
async def stop(id: str, gateway: Gateway, caller: ChatCaller) -> dict[str, str]:
    """Stop the session's running answer, if there is one. What it has said stays in the history."""
    await gateway.sessions.use(id, caller.id, "read")
    await gateway.bus.stop(id)
    return {}


@router.get("/sessions/{id}/answers/{answer}", response_class=Response, responses={200: {"content": _STREAM}})
async def read_answer(
    id: str,
    answer: str,
    gateway: Gateway,
    caller: ChatCaller,
    last_event_id: Annotated[int, Header(ge=0, le=10**9)] = 0,
) -> Response:
    """An answer's typed events as standard SSE, from the one after `Last-Event-ID`. Leaving stops nothing."""
    await gateway.sessions.use(id, caller.id, "read")
    feed = await gateway.bus.follow(answer, lane=id, after=last_event_id)
    return EventStream(feed, partial(typed.frames, feed))


async def _submit(gateway: State, job: Question, session: Session, *, detached: bool, once: bool) -> Feed:
    """Raises `Repeated` for a question that was admitted before, even if the user has since reached a limit."""
    try:
        await gateway.limits.admit(job.user)
    except OverLimit:
        if once and await gateway.bus.has_admitted(job.id, lane=session.id):
            raise Repeated from None
        raise
    if session.heard:
        await gateway.sessions.set_heard(session.id, "")
    feed = await gateway.bus.open(job, lane=session.id, cap=gateway.limits.running_cap, detached=detached, once=once)
    log.info("Question accepted.", job=job.id)
    return feed


async def _stored_answer(gateway: State, session: str, id: str) -> list[Event]:
    """What the session keeps of an answer whose events have expired."""
    for turn in (await gateway.sessions.transcript(session)).all:
        if turn.id == id:
            failure = [Error(message=turn.error)] if turn.error else []
            return [Text(text=turn.answer), *failure, End(reason=turn.reason)]
    raise TabmateError("This question was received before, and got no answer. Ask it anew.", status=410)


def _whole_answer(sidebar: Sidebar, events: list[Event], id: str) -> Response:
    steps = sidebar.steps(events)
    if sidebar.error:
        raise TabmateError(sidebar.error.message, status=sidebar.error.status)
    return JSONResponse({"steps": steps}, headers={"X-Answer-Id": id})
