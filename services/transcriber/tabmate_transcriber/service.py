"""`tabmate serve transcriber`: builds the speech engine and gives its jobs to the bus."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redis.asyncio import Redis

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.bus.run import Run
from tabmate.bus.worker import Worker
from tabmate.jobs.speech import Transcribe
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate_transcriber.transcriber import Transcriber

_CAPACITY = 12  # more than one user may have running by default, so that one user cannot fill a worker


@asynccontextmanager
async def open_worker(settings: Settings, redis: Redis, keys: Keys) -> AsyncIterator[Worker]:
    async with Transcriber(settings, load_agent_folder(settings).manifest.options.vocabulary) as transcriber:

        async def transcribe(job: Transcribe, run: Run) -> str:
            return await transcriber.transcribe(await run.payload(), job.locales)

        worker = Worker(redis, keys, "transcriptions", settings.worker_capacity or _CAPACITY)
        worker.handle(Transcribe, transcribe)
        yield worker
