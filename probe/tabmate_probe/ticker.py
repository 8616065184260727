"""A thread of the probe's. It lives only while it has work, so an idle app has the threads that it has untraced."""

import os
from collections.abc import Callable
from contextlib import suppress

from tabmate_probe import native
from tabmate_probe.native import Clock

_SECONDS_TO_STOP = 0.5


class Ticker:
    """Once woken, it calls `tick` at each interval for as long as `has_work`.

    It stops before a fork, since Python warns of a fork in a process that has threads, and waits to be woken again.
    """

    def __init__(self, interval: float, tick: Callable[[], None], has_work: Callable[[], bool]) -> None:
        self._interval, self._tick, self._has_work = interval, tick, has_work
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._stop, after_in_child=self._reset)

    def _reset(self) -> None:
        self._running = native.new_lock()
        self._no_stop_asked = native.new_lock()
        self._no_stop_asked.acquire()
        self._thread = 0

    def wake(self) -> None:
        if not self._running.locked() and self._running.acquire(blocking=False):
            with suppress(RuntimeError):  # the interpreter is ending
                native.start_thread(self._run, ())

    def _run(self) -> None:
        self._thread = native.thread_id()
        while True:
            is_stopped = self._no_stop_asked.acquire(timeout=self._interval)
            self._tick()
            if is_stopped or not self._has_work():
                self._running.release()
                if is_stopped or not (self._has_work() and self._running.acquire(blocking=False)):
                    return

    def _stop(self) -> None:
        deadline = Clock.now() + _SECONDS_TO_STOP
        with suppress(RuntimeError):  # another fork has asked already
            self._no_stop_asked.release()
        # The system counts a thread for a moment after its last line has run.
        while (self._running.locked() or os.access(f"/proc/self/task/{self._thread}", 0)) and Clock.now() < deadline:
            native.sleep(0.001)
        self._no_stop_asked.acquire(blocking=False)
