"""One attempt at one job: all that a handler sees of the bus."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal

import orjson

from tabmate.bus.decoding import decode_event
from tabmate.bus.worker_scripts import Append, Claim
from tabmate.jobs.events import End, Event, Text
from tabmate.stores.commit import Commit
from tabmate.text import well_formed

Interruption = Literal["stopped", "late", "lost", "handed over"]


class Run:
    def __init__(
        self,
        id: str,
        claim: Claim,
        payload: Callable[[], Awaitable[bytes]],
        on_change: Callable[["Run", bool], None],
        pace: Callable[[], Awaitable[None]],
    ) -> None:
        self.id = id
        self.attempt = claim.attempt
        self.deadline = time.monotonic() + claim.seconds_left
        self.payload = payload
        """Fetches the job's audio or traces."""
        self.pace = pace
        """Awaited between reads of a fast source, so that a busy process reads it once for each batch."""
        self.checkpoints: dict[str, Any] = dict(map(orjson.loads, claim.checkpoints))
        self.end = End()
        """What the last event will be if the handler returns."""
        self.interruption: Interruption | None = None
        if claim.stopped:
            self.interruption = "stopped"
        elif claim.seconds_left <= 0:
            self.interruption = "late"
        self._log = [event.decode() for event in claim.events]
        self._events = [event for event in map(decode_event, claim.events) if event]
        self._checkpoint_log = [checkpoint.decode() for checkpoint in claim.checkpoints]
        self._stored_events = len(claim.events)
        self._stored_checkpoints = len(claim.checkpoints)
        self._text: list[str] = []
        self._has_spoken = False
        self._ending: orjson.Fragment | None = None
        self._settled = asyncio.Event()
        self._settled.set()
        self._on_change = on_change
        self._timeout: asyncio.Timeout | None = None

    # For handlers

    @property
    def events(self) -> list[Event]:
        """Everything said so far, by earlier attempts too."""
        self._seal_text()
        return list(self._events)

    def say(self, text: str) -> None:
        """Add to the answer's text. The first goes out at once, and the rest with the process's next batch."""
        self._text.append(text)
        if len(self._text) == 1:
            self._changed(urgent=not self._has_spoken)
            self._has_spoken = True

    def emit(self, *events: Event) -> None:
        self._seal_text()
        self._add(events)
        self._changed(urgent=True)

    def checkpoint(self, name: str, value: Any, *events: Event) -> None:
        """Keep a JSON value for later attempts. It is stored in one step with these events and all before them.

        With no events it leaves with whatever is written next, or when the handler waits for it to be `settled`.
        """
        encoded = orjson.dumps([name, value]).decode()
        self._seal_text()
        self._add(events)
        self._checkpoint_log.append(encoded)
        self.checkpoints[name] = value
        self._changed(urgent=bool(events))

    async def settled(self) -> None:
        """Wait until Redis has everything. If the job is another attempt's by then, the handler is cancelled here."""
        if not self._settled.is_set():
            self._changed(urgent=True)
        await self._settled.wait()
        if self.interruption == "lost":
            await asyncio.sleep(0)

    # For the worker

    @asynccontextmanager
    async def interruptible(self, seconds: float) -> AsyncIterator[None]:
        """A block that `interrupt`, or the deadline, cancels."""
        try:
            async with asyncio.timeout(seconds) as timeout:
                self._timeout = timeout
                yield
        except TimeoutError:
            if not timeout.expired():
                raise
            self.interruption = self.interruption or "late"
        finally:
            self._timeout = None

    def interrupt(self, why: Interruption) -> None:
        if why == "lost":
            self.interruption = why
            self._settled.set()
        if self._timeout and not self._timeout.expired():
            self.interruption = self.interruption or why
            self._timeout.reschedule(0)

    def finish(self, end: End, commit: Commit | None, dead_letter: str | None) -> None:
        ending = {name: value for name, value in {"commit": commit, "dead_letter": dead_letter}.items() if value}
        self._ending = orjson.Fragment(orjson.dumps(ending))
        self.emit(end)

    # For the writer

    def unstored(self) -> Append:
        self._seal_text()
        events = self._log[self._stored_events :]
        append = Append(id=self.id, attempt=self.attempt, stored_events=self._stored_events, events=events)
        if self._checkpoint_log:
            append["stored_checkpoints"] = self._stored_checkpoints
            append["checkpoints"] = self._checkpoint_log[self._stored_checkpoints :]
        if self._ending is not None:
            append["ending"] = self._ending
        return append

    def mark_stored(self, append: Append) -> None:
        self._stored_events = append["stored_events"] + len(append["events"])
        self._stored_checkpoints += len(append.get("checkpoints", ()))
        has_more = (
            self._text or self._stored_events < len(self._log) or self._stored_checkpoints < len(self._checkpoint_log)
        )
        if not has_more:
            self._settled.set()

    def rewind(self) -> None:
        """Send everything again, since Redis may have lost its last writes. It skips what it has."""
        self._stored_events = self._stored_checkpoints = 0
        self._changed(urgent=True)

    def _changed(self, *, urgent: bool) -> None:
        if self.interruption != "lost":
            self._settled.clear()
            self._on_change(self, urgent)

    def _seal_text(self) -> None:
        if self._text:
            # This runs in the writer, where half a character would end every job of the process.
            self._add([Text(text=well_formed("".join(self._text)))])
            self._text.clear()

    def _add(self, events: Sequence[Event]) -> None:
        self._log += [event.model_dump_json() for event in events]
        self._events += events
