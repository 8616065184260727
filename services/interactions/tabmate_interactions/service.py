"""`tabmate serve interactions`: analyses what pages send at once, and what applications export when it is whole."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redis.asyncio import Redis

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.bus.worker import Worker
from tabmate.jobs.pages import RecordAction
from tabmate.jobs.traces import GatherExceptions, GatherSpans, RecordInteraction
from tabmate.recorder import LateDelivery, Recorder
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate.stores.claims import Claims
from tabmate.stores.exports import Exports
from tabmate.stores.keys import Keys
from tabmate.stores.problems import ProblemStore
from tabmate.stores.routes import RouteStore
from tabmate.stores.sessions import Sessions
from tabmate.stores.sightings import Sightings
from tabmate.stores.traces.store import TraceStore
from tabmate.stores.unclaimed import UnclaimedTraces
from tabmate_interactions.exports.delivery import Delivery
from tabmate_interactions.exports.gathering import Gathering, GatheringLimits
from tabmate_interactions.exports.intake import ExportIntake
from tabmate_interactions.exports.recipients import Recipients
from tabmate_interactions.offload import Offload
from tabmate_interactions.pages.actions import Actions
from tabmate_interactions.uploads import Uploads

_CAPACITY = 64  # large traces wait their turn in a place each, and there must be places left for small ones


@asynccontextmanager
async def open_worker(settings: Settings, redis: Redis, keys: Keys) -> AsyncIterator[Worker]:
    thresholds = load_agent_folder(settings).manifest.options.thresholds
    offload, recorder = Offload(), Recorder(redis, keys)
    sessions, routes, exports = Sessions(redis, keys), RouteStore(redis, keys), Exports(redis, keys)
    gathering = Gathering(redis, keys, GatheringLimits())
    unclaimed, late = UnclaimedTraces(redis, keys), LateDelivery(redis, keys, recorder)
    recipients = Recipients(sessions, Claims(redis, keys), Sightings(redis, keys), unclaimed, late, exports)
    delivery = Delivery(thresholds, offload, gathering, recipients, recorder, routes, exports)

    worker = Worker(redis, keys, "interactions", settings.worker_capacity or _CAPACITY)
    uploads = Uploads(thresholds, offload, recorder, sessions, routes, exports, ProblemStore(redis, keys))
    worker.handle(RecordInteraction, uploads.record)
    intake = ExportIntake(offload, gathering, exports)
    worker.handle(GatherSpans, intake.gather)
    worker.handle(GatherExceptions, intake.gather_exceptions)
    actions = Actions(thresholds, offload, recipients, recorder, TraceStore(redis, keys))
    worker.handle(RecordAction, actions.record)
    async with running(delivery.keep_delivering(), recipients.keep_matching(), actions.keep_joining()):
        yield worker
