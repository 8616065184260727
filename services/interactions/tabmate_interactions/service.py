"""`tabmate serve interactions`: analyses what pages send at once, and what applications export when it is whole."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from redis.asyncio import Redis

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.bus.run import Run
from tabmate.bus.worker import Worker
from tabmate.jobs.traces import GatherSpans, RecordInteraction
from tabmate.markdown import findings
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate.stores.keys import Keys
from tabmate.stores.sessions import Sessions
from tabmate.stores.traces.store import TraceStore
from tabmate_interactions.delivery import Delivery
from tabmate_interactions.digesting import digest_interaction
from tabmate_interactions.formats import is_small
from tabmate_interactions.gathering import Gathering, Terms
from tabmate_interactions.offload import Offload
from tabmate_interactions.parcels import wrap_export

_CAPACITY = 64  # large traces wait their turn in a place each, and there must be places left for small ones


@asynccontextmanager
async def open_worker(settings: Settings, redis: Redis, keys: Keys) -> AsyncIterator[Worker]:
    thresholds = load_agent_folder(settings).manifest.options.thresholds
    sessions, store, offload = Sessions(redis, keys), TraceStore(redis, keys), Offload()
    gathering = Gathering(redis, keys, Terms())

    async def record(job: RecordInteraction, run: Run) -> str:
        data = await run.payload()
        work = partial(digest_interaction, data, thresholds, await store.runs(job.user))
        interaction = await offload.run(work, small=is_small(data))
        if interaction.note:
            await sessions.note(job.session, interaction.note)
        stored = [await store.save(job.user, job.session, trace) for trace in interaction.traces]
        return findings.summary(await store.untold(job.user, job.session, stored, job=job.id), job.base_url)

    async def gather(job: GatherSpans, run: Run) -> int:
        data = await run.payload()
        work = partial(wrap_export, data, job.protobuf, job.users)
        parcels, left_over = await offload.run(work, small=is_small(data))
        return left_over + await gathering.add(job.user, parcels)

    worker = Worker(redis, keys, "interactions", settings.worker_capacity or _CAPACITY)
    worker.handle(RecordInteraction, record)
    worker.handle(GatherSpans, gather)
    async with running(Delivery(gathering, store, sessions, offload, thresholds).keep_delivering()):
        yield worker
