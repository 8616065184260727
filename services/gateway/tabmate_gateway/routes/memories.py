"""See, export and delete a user's long-term memory. Each is a job for the llm-worker, which has the embedder."""

from datetime import UTC, datetime
from typing import Annotated

import orjson
from fastapi import Query, Request
from pydantic import AwareDatetime, BaseModel, Field, field_validator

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
    SearchMemories,
)
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway

router = signed_in_router("Memory", max_body=24 * 2**20)  # a full batch, with every character escaped


class Fact(BaseModel):
    text: str = Field(max_length=MAX_TEXT, examples=["I keep bees."])

    @field_validator("text")
    @classmethod
    def _says_something(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("must not be empty")
        return text


class Facts(BaseModel):
    memories: list[Fact] = Field(max_length=MAX_BATCH, fail_fast=True)


class Looking(BaseModel):
    q: str = Field("", max_length=MAX_TEXT, description="What to search for.")
    limit: int = Field(100, ge=1, description=f"More than {MAX_BATCH:,} counts as {MAX_BATCH:,}.")
    cursor: AwareDatetime | None = Field(
        None, lt=datetime(9000, 1, 1, tzinfo=UTC), gt=datetime(1970, 1, 1, tzinfo=UTC), description="A reply's `next`."
    )


class Found(BaseModel):
    memories: list[Memory]
    next: datetime | None = Field(None, description="Only when there are older ones: the `cursor` for them.")


@router.post("/memories", status_code=201, response_model_exclude_none=True)
async def add_memories(body: Facts, gateway: Gateway, caller: ChatCaller) -> Found:
    """Store facts, in order and all or none. They can be searched at once."""
    texts = [fact.text for fact in body.memories]
    return await _memories(gateway, AddMemories(user=caller.id), orjson.dumps(texts))


@router.get("/memories", response_model_exclude_none=True)
async def find_memories(looking: Annotated[Looking, Query()], gateway: Gateway, caller: ChatCaller) -> Found:
    """With `q` the best matches first, however poor. Without it the newest first, a page at a time."""
    limit = min(looking.limit, MAX_BATCH)
    if looking.q.strip():
        if looking.cursor:
            raise BadInput("A search has no pages. Leave out the cursor, and raise the limit.")
        return await _memories(gateway, SearchMemories(user=caller.id, query=looking.q, limit=limit))
    found = await _memories(gateway, ListMemories(user=caller.id, limit=limit + 1, before=looking.cursor))
    page = found.memories[:limit]
    return Found(memories=page, next=page[-1].created_at if len(found.memories) > limit else None)


# As a path, the id may be empty. Otherwise `/memories/` would be redirected to the route that deletes all.
@router.delete("/memories/{id:path}")
async def forget_memory(id: str, gateway: Gateway, caller: ChatCaller) -> dict[str, str]:
    """Forget one. A fact takes with it the exchanges that said or repeated it."""
    await gateway.bus.call(ForgetMemory(user=caller.id, memory=id), cap=gateway.limits.running_cap)
    return {}


@router.delete("/memories")
async def forget_all_memories(request: Request, gateway: Gateway, caller: ChatCaller) -> dict[str, str]:
    """Forget everything about this user."""
    if request.query_params:
        raise BadInput("This deletes every memory, so it takes no parameters. To delete one, use /memories/{id}.")
    await gateway.bus.call(ForgetAllMemories(user=caller.id), cap=gateway.limits.running_cap)
    return {}


async def _memories(gateway: Gateway, job: MemoryJob, payload: bytes = b"") -> Found:
    return Found.model_validate({"memories": await gateway.bus.call(job, payload, cap=gateway.limits.running_cap)})
