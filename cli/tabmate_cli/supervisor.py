"""Child processes that are restarted when they crash, and that never outlive this process."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import structlog

from tabmate_cli.terminal import SETUP_EXIT_CODE

log = structlog.get_logger()

"""A child that exits with this has said what is wrong with the set-up, and would only say it again."""

_STEADY_SECONDS = 30

# Leads the children's process group and waits on a pipe that only the supervisor holds. However the supervisor dies,
# even by SIGKILL, the pipe closes and this ends the whole group.
_WATCHDOG = "trap '' TERM HUP; read _; kill -TERM 0; sleep 2; kill -KILL 0"


@dataclass(frozen=True)
class Child:
    name: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to this process's environment."""
    pass_fds: Sequence[int] = ()


class Supervisor:
    """The children have a process group of their own, so that Ctrl-C leaves the order of stopping to the caller."""

    def __init__(self) -> None:
        self._restarters: dict[str, asyncio.Task[None]] = {}
        self._processes: dict[str, asyncio.subprocess.Process] = {}
        self.misconfigured = asyncio.Event()
        """Set when a child exits with `SETUP_EXIT_CODE`."""

    async def __aenter__(self) -> Self:
        self._watchdog = await asyncio.create_subprocess_exec(
            "/bin/sh", "-c", _WATCHDOG, stdin=subprocess.PIPE, process_group=0
        )
        return self

    async def __aexit__(self, *_error: object) -> None:
        for restarter in self._restarters.values():
            restarter.cancel()
        await asyncio.gather(*self._restarters.values(), return_exceptions=True)
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a group of zombies
            os.killpg(self._watchdog.pid, signal.SIGKILL)
        await asyncio.gather(self._watchdog.communicate(b""), *(process.wait() for process in self._processes.values()))

    async def start(self, child: Child) -> asyncio.subprocess.Process:
        """Run a child and keep it running. Returns its first process."""
        process = await self._spawn(child)
        self._restarters[child.name] = asyncio.create_task(self._restart_on_exit(child))
        return process

    async def stop(self, names: Sequence[str], timeout: float) -> None:
        """Ask these children to end, and wait that many seconds for them. Leaving the context kills what is left."""
        processes = [self._processes[name] for name in names if name in self._restarters]
        for name in self._restarters.keys() & names:
            self._restarters[name].cancel()
        for process in processes:
            with suppress(ProcessLookupError):
                process.terminate()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for process in processes:
                    await process.wait()

    async def _spawn(self, child: Child) -> asyncio.subprocess.Process:
        process = self._processes[child.name] = await asyncio.create_subprocess_exec(
            *child.command,
            env={**os.environ, **child.env},
            stdin=subprocess.DEVNULL,
            pass_fds=child.pass_fds,
            process_group=self._watchdog.pid,
        )
        return process

    async def _restart_on_exit(self, child: Child) -> None:
        crashes = 0
        while True:
            started = time.monotonic()
            code = await self._processes[child.name].wait()
            if code == SETUP_EXIT_CODE:
                self.misconfigured.set()
                return
            crashes = 0 if time.monotonic() - started > _STEADY_SECONDS else min(crashes + 1, 7)
            pause = 0.125 * 2**crashes
            how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            log.warning(f"{child.name} {how}. Starting it again.", in_seconds=pause)
            await asyncio.sleep(pause)
            await self._spawn(child)
