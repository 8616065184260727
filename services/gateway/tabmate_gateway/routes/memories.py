"""See, export and delete a user's long-term memory. Each is a job for the llm-worker, which has the embedder."""

from datetime import UTC, datetime
from typing import Annotated, Any, Self

import orjson
from fastapi import Query, Request
from pydantic import (
    AwareDatetime,
    BaseModel,
    Field,
    ModelWrapValidatorHandler,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from tabmate.errors import BadInput
from tabmate.jobs.memories import (
    MAX_BATCH,
    MAX_TEXT,
    AddMemories,
    ForgetAllMemories,
    ForgetMemory,
    ListMemories,
    Memory,
    MemoryJob,
    PreviewForgetting,
    SearchMemories,
    SearchResult,
)
from tabmate.runtime.users import memory_owner
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway

router = signed_in_router("Memory", max_body=24 * 2**20)  # a full batch, with every character escaped

_MEMORIES = TypeAdapter(list[Memory])
_SEARCH_RESULTS = TypeAdapter(list[SearchResult])
_END_USER = "The `user` of chat completions, whose memory is apart from the caller's own."


class Fact(BaseModel):
    text: str = Field(max_length=MAX_TEXT, pattern=r"\S", examples=["I keep bees."])


class Facts(BaseModel):
    memories: list[Fact] = Field(max_length=MAX_BATCH, fail_fast=True)

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_in_plain_words(cls, body: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(body)
        except ValidationError as error:
            raise BadInput(_mistake(error.errors()[0], body)) from None


class MemoryQuery(BaseModel):
    q: str = Field("", description=f"What to search for, in at most {MAX_TEXT:,} characters.")
    limit: int = Field(100, ge=1, description=f"More than {MAX_BATCH:,} counts as {MAX_BATCH:,}.")
    cursor: AwareDatetime | None = Field(
        None, lt=datetime(9000, 1, 1, tzinfo=UTC), gt=datetime(1970, 1, 1, tzinfo=UTC), description="A reply's `next`."
    )
    user: str = Field("", description=_END_USER)


class MemoryPage(BaseModel):
    memories: list[Memory]
    next: datetime | None = Field(None, description="Only when there are older ones: the `cursor` for them.")


class SearchResults(BaseModel):
    memories: list[SearchResult]


class Forgotten(BaseModel):
    also_deleted: list[Memory] | None = Field(None, description="Only when others went with it: those, oldest first.")


class Dependants(BaseModel):
    memories: list[Memory] = Field(description="Oldest first.")


@router.post("/memories", status_code=201, response_model_exclude_none=True)
async def add_memories(body: Facts, request: Request, gateway: Gateway, caller: ChatCaller) -> MemoryPage:
    """Store facts, in order and all or none. They can be searched at once."""
    if "user" in request.query_params:
        raise BadInput("Facts can only be added to your own memory. Leave out the user.")
    texts = [fact.text for fact in body.memories]
    stored = await _call(gateway, AddMemories(user=caller.id), orjson.dumps(texts))
    return MemoryPage(memories=_MEMORIES.validate_python(stored))


@router.get("/memories", response_model_exclude_none=True)
async def find_memories(
    query: Annotated[MemoryQuery, Query()], gateway: Gateway, caller: ChatCaller
) -> MemoryPage | SearchResults:
    """With `q` the best first, each saying whether it `matches` at all. Without it the newest first, in pages."""
    limit = min(query.limit, MAX_BATCH)
    owner = memory_owner(caller.id, query.user)
    if query.q.strip():
        if query.cursor:
            raise BadInput("A search has no pages. Leave out the cursor, and raise the limit.")
        if len(query.q) > MAX_TEXT:
            raise BadInput(f"That search is too long. Keep the query to {MAX_TEXT:,} characters.")
        found = await _call(gateway, SearchMemories(user=caller.id, owner=owner, query=query.q, limit=limit))
        return SearchResults(memories=_SEARCH_RESULTS.validate_python(found))

    listed = await _call(gateway, ListMemories(user=caller.id, owner=owner, limit=limit + 1, before=query.cursor))
    memories = _MEMORIES.validate_python(listed)
    page = memories[:limit]
    return MemoryPage(memories=page, next=page[-1].created_at if len(memories) > limit else None)


@router.get("/memories/{id}/dependants")
async def preview_forgetting(
    id: str, gateway: Gateway, caller: ChatCaller, user: Annotated[str, Query(description=_END_USER)] = ""
) -> Dependants:
    """The other memories that deleting this one would delete."""
    job = PreviewForgetting(user=caller.id, owner=memory_owner(caller.id, user), of="memory", target=id)
    return Dependants(memories=_MEMORIES.validate_python(await _call(gateway, job)))


@router.get("/sessions/{id}/memories")
async def preview_deleting_session(id: str, gateway: Gateway, caller: ChatCaller) -> Dependants:
    """The memories that deleting this session would delete."""
    await gateway.sessions.use(id, caller.id, "read")
    job = PreviewForgetting(user=caller.id, of="chat", target=id)
    return Dependants(memories=_MEMORIES.validate_python(await _call(gateway, job)))


# As a path, the id may be empty. Otherwise `/memories/` would be redirected to the route that deletes all.
@router.delete("/memories/{id:path}", response_model_exclude_none=True)
async def forget_memory(
    id: str, gateway: Gateway, caller: ChatCaller, user: Annotated[str, Query(description=_END_USER)] = ""
) -> Forgotten:
    """Forget one memory, and every memory that came from it."""
    others = await _call(gateway, ForgetMemory(user=caller.id, owner=memory_owner(caller.id, user), memory=id))
    return Forgotten(also_deleted=_MEMORIES.validate_python(others) if others else None)


@router.delete("/memories")
async def forget_all_memories(
    request: Request, gateway: Gateway, caller: ChatCaller, user: Annotated[str, Query(description=_END_USER)] = ""
) -> dict[str, str]:
    """Forget everything about this user."""
    if set(request.query_params) - {"user"}:
        raise BadInput("This deletes every memory, so it takes no search. To delete one, use /memories/{id}.")
    if "user" in request.query_params and not user:
        raise BadInput("The user is empty. Name one, or leave it out to delete your own memories.")
    await _call(gateway, ForgetAllMemories(user=caller.id, owner=memory_owner(caller.id, user)))
    return {}


async def _call(gateway: Gateway, job: MemoryJob, payload: bytes = b"") -> object:
    return await gateway.bus.call(job, payload, cap=gateway.limits.running_cap)


def _mistake(error: ErrorDetails, body: Any) -> str:
    match error["type"], error["loc"]:
        case "too_long", _:
            return f"At most {MAX_BATCH:,} memories can be stored at once. Send them in several requests."
        case "string_pattern_mismatch" | "string_too_long" as kind, (_, int(position), _):
            which = f"Memory {position + 1}" if len(body["memories"]) > 1 else "That memory"
            problem = f"is longer than {MAX_TEXT:,} characters" if kind == "string_too_long" else "is empty"
            return f"{which} {problem}, so nothing was stored."
    return 'Send the memories as JSON, like this: {"memories": [{"text": "I keep bees."}]}.'
