"""The jobs behind the `/memories` routes. They lie outside `memory/`, which is not imported while memory is off."""

from typing import TYPE_CHECKING

import orjson

from tabmate.bus.run import Run
from tabmate.bus.worker import Worker
from tabmate.errors import NotFound
from tabmate.jobs.memories import (
    AddMemories,
    ForgetAllMemories,
    ForgetMemory,
    ListMemories,
    Memory,
    MemoryJob,
    PreviewForgetting,
    SearchMemories,
)

if TYPE_CHECKING:
    from tabmate_llm_worker.memory import Memories


def handle_memory_jobs(worker: Worker, memories: "Memories | None") -> None:
    def enabled() -> "Memories":
        if not memories:
            raise NotFound("Memory is switched off, by MEMORY_ENABLED.")
        return memories

    async def add(job: AddMemories, run: Run) -> list[Memory]:
        return await enabled().add(_owner(job), orjson.loads(await run.payload()), source=job.id)

    async def forget(job: ForgetMemory, run: Run) -> list[Memory]:
        forgetting = enabled().forget(_owner(job), job.memory)
        try:
            return await forgetting
        except NotFound:
            if run.attempt == 1:
                raise
            return []  # the attempt before may have done it

    async def preview(job: PreviewForgetting, _: Run) -> list[Memory]:
        if job.of == "memory":
            return await enabled().going_with(_owner(job), job.target)
        return await enabled().going_with_chat(_owner(job), job.target)

    worker.handle(AddMemories, add)
    worker.handle(SearchMemories, lambda job, _: enabled().search(_owner(job), job.query, job.limit))
    worker.handle(ListMemories, lambda job, _: enabled().page(_owner(job), job.limit, job.before))
    worker.handle(PreviewForgetting, preview)
    worker.handle(ForgetMemory, forget)
    worker.handle(ForgetAllMemories, lambda job, _: enabled().forget_all(_owner(job)))


def _owner(job: MemoryJob) -> str:
    return job.owner or job.user
