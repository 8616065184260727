"""A look at the bus from outside, for `tabmate status` and for metrics."""

from dataclasses import dataclass
from datetime import UTC, datetime

from redis.asyncio import Redis

from tabmate.bus.scripts import Script
from tabmate.jobs.job import QUEUES, Queue
from tabmate.stores.keys import Keys


@dataclass(frozen=True)
class QueueState:
    queue: Queue
    waiting: int
    running: int
    oldest_waiting_seconds: float
    workers: dict[str, int]
    """Each living worker's name, and how many jobs it holds."""


@dataclass(frozen=True)
class DeadLetter:
    at: datetime
    queue: str
    job: str
    user: str
    reason: str


@dataclass(frozen=True)
class Census:
    queues: list[QueueState]
    dead_letter_count: int
    dead_letters: list[DeadLetter]
    """The newest ones."""


async def census(redis: Redis, keys: Keys, dead_letters: int = 10) -> Census:
    request = {"queues": QUEUES, "dead_letters": dead_letters}
    queues, count, letters = await Script("census", redis, keys, flags="no-writes")(request)
    states = [
        QueueState(queue, waiting, running, age_ms / 1000, {name.decode(): held for name, held in workers})
        for queue, (waiting, running, age_ms, workers) in zip(QUEUES, queues, strict=True)
    ]
    dead = [
        DeadLetter(datetime.fromtimestamp(ms / 1000, UTC), *(field.decode(errors="replace") for field in fields))
        for ms, *fields in letters
    ]
    return Census(states, count, dead)
