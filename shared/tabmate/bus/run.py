"""One attempt at one job: all that a handler sees of the bus."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, Literal

import orjson

from tabmate.jobs.events import EVENT, End, Event, Text
from tabmate.stores.commit import Commit

Interruption = Literal["stopped", "late", "lost", "handed over"]


class Run:
    def __init__(
        self,
        id: str,
        attempt: int,
        log: list[bytes],
        checkpoints: list[bytes],
        payload: Callable[[], Awaitable[bytes]],
        on_change: Callable[["Run", bool], None],
        pace: Callable[[], Awaitable[None]],
    ) -> None:
        self.id, self.attempt = id, attempt
        self.payload = payload
        """Fetches the job's audio or traces."""
        self.pace = pace
        """Awaited between reads of a fast source, so that a busy process reads it once for each batch."""
        self.checkpoints: dict[str, Any] = dict(map(orjson.loads, checkpoints))
        self.end = End()
        """What the last event will be if the handler returns."""
        self.interruption: Interruption | None = None
        self._log = [event.decode() for event in log]
        self._kept = [checkpoint.decode() for checkpoint in checkpoints]
        self._stored, self._stored_kept = len(log), len(checkpoints)
        self._text: list[str] = []
        self._has_spoken = False
        self._ending: orjson.Fragment | None = None
        self._settled = asyncio.Event()
        self._settled.set()
        self._on_change = on_change
        self._limit: asyncio.Timeout | None = None

    # For handlers

    @property
    def events(self) -> list[Event]:
        """Everything said so far, by earlier attempts too."""
        self._seal_text()
        return [EVENT.validate_json(event) for event in self._log]

    def say(self, text: str) -> None:
        """Add to the answer's text. The first goes out at once, and the rest with the process's next batch."""
        self._text.append(text)
        if len(self._text) == 1:
            self._changed(urgent=not self._has_spoken)
            self._has_spoken = True

    def emit(self, *events: Event) -> None:
        self._seal_text()
        self._log += [event.model_dump_json() for event in events]
        self._changed(urgent=True)

    def checkpoint(self, name: str, value: Any, *events: Event) -> None:
        """Keep a JSON value for later attempts. It is stored in one step with these events and all before them."""
        kept = orjson.dumps([name, value]).decode()
        self.emit(*events)
        self._kept.append(kept)
        self.checkpoints[name] = value

    async def settled(self) -> None:
        """Wait until Redis has everything. If the job is another attempt's by then, the handler is cancelled here."""
        await self._settled.wait()
        if self.interruption == "lost":
            await asyncio.sleep(0)

    # For the worker

    @asynccontextmanager
    async def interruptible(self, seconds: float) -> AsyncIterator[None]:
        """A block that `interrupt`, or the deadline, cancels."""
        try:
            async with asyncio.timeout(seconds) as limit:
                self._limit = limit
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            self.interruption = self.interruption or "late"
        finally:
            self._limit = None

    def interrupt(self, why: Interruption) -> None:
        if why == "lost":
            self.interruption = why
            self._settled.set()
        if self._limit and not self._limit.expired():
            self.interruption = self.interruption or why
            self._limit.reschedule(0)

    def finish(self, end: End, commit: Commit | None, dead: str | None) -> None:
        ending = {name: value for name, value in {"commit": commit, "dead": dead}.items() if value}
        self._ending = orjson.Fragment(orjson.dumps(ending))
        self.emit(end)

    # For the writer

    def unstored(self) -> dict[str, Any]:
        self._seal_text()
        news = {"id": self.id, "attempt": self.attempt, "after": self._stored, "events": self._log[self._stored :]}
        if self._kept:
            news |= {"kept": self._stored_kept, "checkpoints": self._kept[self._stored_kept :]}
        if self._ending is not None:
            news["ending"] = self._ending
        return news

    def mark_stored(self, news: dict[str, Any]) -> None:
        self._stored = news["after"] + len(news["events"])
        self._stored_kept += len(news.get("checkpoints", ()))
        if self._stored == len(self._log) and self._stored_kept == len(self._kept) and not self._text:
            self._settled.set()

    def rewind(self) -> None:
        """Send everything again, since Redis may have lost its last writes. It skips what it has."""
        self._stored = self._stored_kept = 0
        self._changed(urgent=True)

    def _changed(self, *, urgent: bool) -> None:
        if self.interruption != "lost":
            self._settled.clear()
            self._on_change(self, urgent)

    def _seal_text(self) -> None:
        if self._text:
            # This runs in the writer, where half a character would end every job of the process.
            self._log.append(Text(text="".join(self._text).encode(errors="replace").decode()).model_dump_json())
            self._text.clear()
