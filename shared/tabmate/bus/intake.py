"""New jobs, as FastStream reads them from a queue's consumer group."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
from faststream import AckPolicy, StreamMessage
from faststream.redis import RedisBroker, StreamSub
from faststream.redis.exceptions import StreamGroupNotFoundError
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.bus.worker_scripts import Entry
from tabmate.jobs.job import SERVICES, Queue
from tabmate.runtime.connection import failure_reason
from tabmate.stores.keys import Keys

log = structlog.get_logger()

_AFTER_EVERY_ENTRY = f"{2**63}-0"


class Intake:
    """Reads up to `batch` entries, hands them to `take`, and reads no more until that returns."""

    def __init__(
        self,
        redis: Redis,
        keys: Keys,
        queue: Queue,
        worker: str,
        batch: int,
        take: Callable[[list[Entry]], Awaitable[None]],
    ) -> None:
        def make_connection(**_: object) -> Any:
            # FastStream makes a pool of its own. This gives it our way to Redis: socket, TLS or Sentinel.
            return redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]

        self._redis, self._stream, self._group, self._worker = redis, keys.jobs(queue), SERVICES[queue], worker
        logger = logging.getLogger("faststream")
        logger.addFilter(_shorten_failed_reads)
        self._broker = RedisBroker(
            connection_class=make_connection,  # type: ignore[arg-type]
            apply_types=False,
            graceful_timeout=0.1,
            logger=logger,
            log_level=logging.DEBUG,
        )
        stream = StreamSub(
            self._stream,
            group=self._group,
            consumer=worker,
            batch=True,
            max_records=batch,
            polling_interval=1000,
        )
        # An entry is acknowledged by the script that ends its job.
        self._subscriber = self._broker.subscriber(
            stream=stream, ack_policy=AckPolicy.MANUAL, no_reply=True, parser=_parse, decoder=_decode
        )
        self._subscriber(take)

    @property
    def running(self) -> bool:
        return self._subscriber.running

    async def try_reading(self) -> None:
        """Raises what the subscriber's own reads meet, which FastStream only logs. It takes no job."""
        await self._redis.xreadgroup(self._group, self._worker, {self._stream: _AFTER_EVERY_ENTRY})

    async def start(self) -> None:
        """Also starts a subscriber again that has stopped itself, as it does when Redis comes back empty."""
        if not self.running:
            await self._broker.start()

    async def stop(self) -> None:
        await self._broker.stop()


def _shorten_failed_reads(record: logging.LogRecord) -> bool:
    """A worker recovers by itself from whatever befalls Redis, so that is a warning, with no traceback."""
    error = record.exc_info[1] if record.exc_info else None
    if not isinstance(error, RedisError | StreamGroupNotFoundError):
        return True
    log.warning("The queue could not be read. Trying again.", reason=failure_reason(error))
    return False


async def _parse(message: Any) -> StreamMessage[Any]:
    """FastStream's own parser drops the whole batch if one entry is not JSON."""
    return StreamMessage(message, body=b"")


async def _decode(message: StreamMessage[Any]) -> Any:
    entries = zip(message.raw_message["message_ids"], message.raw_message["data"], strict=True)
    return [Entry.decode(id, fields.get(b"job", b""), fields.get(b"__data__", b"")) for id, fields in entries]
