"""One job's events, in order and each once. Pub/sub brings them, and the log supplies whatever pub/sub drops."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Self

from redis.exceptions import RedisError

from tabmate.bus.client_scripts import LogPage
from tabmate.bus.decoding import decode_event
from tabmate.errors import Unavailable
from tabmate.jobs.events import End, Error, Event, Text
from tabmate.runtime import metrics
from tabmate.runtime.connection import DISK_FULL, cannot_write_to_disk

REDIS_PATIENCE_SECONDS = 20
_REDIS_AWAY = "The copilot's Redis is away, so this could not be finished."
_HELD = 256  # events in memory for a reader that is slow; the rest wait in the log
_COMPARED = 8  # one alone may well be the same word by chance
_DEADLINE_GRACE_SECONDS = 5  # for the worker to say so itself


class Feed:
    """Yields events in batches, up to `End`. A silence yields an empty batch every second or two.

    An event that this release does not know is skipped.
    """

    def __init__(
        self,
        id: str,
        read: Callable[[str, int, int], Awaitable[LogPage | None]],
        on_close: Callable[["Feed"], None],
        after: int | None = None,
    ) -> None:
        self.id = id
        self.position = after or 0
        """The number of the last event that was yielded from the log, or skipped."""
        self.numbers: list[int] = []
        """The log's number for each event of the latest batch. A failure that the feed itself reports has none."""
        self.ended = False
        """Whether the job's own end has been yielded."""
        self._read, self._on_close = read, on_close
        self._held: list[bytes] = []
        self._received = self.position
        self._latest: deque[bytes] = deque(maxlen=_COMPARED)
        self._behind = after is not None
        self._heard = True
        self._wake = asyncio.Event()
        self._failing_since: float | None = None
        self._given_up = False
        self._is_new = after is None
        self._opened = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._on_close(self)

    def deliver(self, number: int, event: bytes) -> None:
        if self._behind or number != self._received + 1 or len(self._held) >= _HELD:
            self._behind = True
        else:
            self._hold(event)
        self._heard = True
        self._wake.set()

    def check(self, *, missed: bool = False) -> None:
        """Read the log if messages may have been `missed`, or if none has come since the last check."""
        if missed or not self._heard:
            self._behind = True
            self._wake.set()
        self._heard = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Event]:
        if self.ended or self._given_up:
            raise StopAsyncIteration
        self.numbers = []
        if not (self._held or self._behind):
            self._wake.clear()
            await self._wake.wait()
        if self._behind and not self._held:
            try:
                await self._catch_up()
            except Unavailable as error:
                self._given_up = True
                return [Error(message=error.message, status=error.status), End(reason="failed")]
        return self._take_held()

    def _take_held(self) -> list[Event]:
        is_first = self._is_new and not self.position
        events = []
        for stored in self._held:
            self._failing_since = None
            self.position += 1
            if event := decode_event(stored):
                events.append(event)
                self.numbers.append(self.position)
        self._held = []
        if events:
            if is_first and isinstance(events[0], Text):
                metrics.FIRST_TOKEN.observe(time.monotonic() - self._opened)
            self.ended = isinstance(events[-1], End)
        return events

    def _hold(self, event: bytes) -> None:
        self._held.append(event)
        self._latest.append(event)
        self._received += 1

    async def _catch_up(self) -> None:
        self._behind = False
        latest = list(self._latest)
        start = self._received - len(latest) + 1
        try:
            page = await self._read(self.id, start, _HELD)
        except RedisError as error:
            self._failing_since = self._failing_since or time.monotonic()
            if time.monotonic() - self._failing_since > REDIS_PATIENCE_SECONDS:
                raise Unavailable(DISK_FULL if cannot_write_to_disk(error) else _REDIS_AWAY) from None
            return
        self._failing_since = None
        if not page or not _continues(page, latest):
            raise Unavailable("The copilot's Redis no longer has this request. Please send it again.")
        for number, event in enumerate(page.events, start):
            if number == self._received + 1:
                self._hold(event)
        self._behind |= len(page.events) == _HELD
        if not self._held:
            self.ended = page.ended
            if not page.ended and page.seconds_left < -_DEADLINE_GRACE_SECONDS:
                raise Unavailable("No worker finished this in time. Please send it again.", status=504)


def _continues(page: LogPage, received: list[bytes]) -> bool:
    """A page begins with the last events already received.

    If they differ, Redis lost its last writes and then the worker that could have repeated them, so what follows would
    not fit what the reader has.
    """
    overlap = page.events[: len(received)]
    if page.ended:
        return len(overlap) == len(received) and all(map(_is_same, overlap, received))
    return overlap == received[: len(overlap)]  # the worker may yet send the rest again


def _is_same(stored: bytes, received: bytes) -> bool:
    """A job's end may redact its log."""
    return stored == received or (isinstance(event := decode_event(stored), Text) and event.redacted)
