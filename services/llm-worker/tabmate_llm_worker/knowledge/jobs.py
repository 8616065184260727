"""The job behind `GET /passages/{id}`. A worker with no documents answers it too."""

from typing import TYPE_CHECKING

from tabmate.bus.run import Run
from tabmate.bus.worker import Worker
from tabmate.errors import NotFound
from tabmate.jobs.knowledge import NO_SUCH_PASSAGE, Passage, ReadPassage

if TYPE_CHECKING:
    from tabmate_llm_worker.knowledge.library import Knowledge


def handle_knowledge_jobs(worker: Worker, knowledge: "Knowledge | None") -> None:
    async def read(job: ReadPassage, _: Run) -> Passage:
        if not knowledge:
            raise NotFound(NO_SUCH_PASSAGE)
        return await knowledge.passage(job.passage)

    worker.handle(ReadPassage, read)
