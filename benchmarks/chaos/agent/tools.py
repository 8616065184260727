"""The tools that the scripted model calls. `CALLS` lies in the working directory, which all processes share."""

import asyncio
import os
import time

from benchmarks.chaos.ledger import CALLS, CRASHED, FLOOD_EVENTS
from tabmate import tool
from tabmate.jobs.events import Text
from tabmate_llm_worker.tools.outcomes import Shown


async def _note(id: str) -> str:
    with open(CALLS, "a") as file:  # noqa: ASYNC230, PTH123
        print(id, os.getpid(), time.monotonic(), file=file)
    await asyncio.sleep(0.1)
    return "Done."


@tool
async def charge(id: str) -> str:
    """Something that must not be done twice."""
    return await _note(id)


@tool(idempotent=True)
async def save(id: str) -> str:
    """Something that may be done again if it was cut off."""
    return await _note(id)


@tool(idempotent=True)
async def crash(id: str) -> str:
    """Take the worker down, and all its other jobs. It does so to each worker that takes the job over."""
    os._exit(CRASHED)


@tool
async def charge_and_crash(id: str) -> str:
    """Take the worker down once the charge is made."""
    await _note(id)
    os._exit(CRASHED)


@tool(read_only=True)
async def flood(id: str) -> Shown:
    """Show more than a socket's buffers hold."""
    await asyncio.sleep(1)
    return Shown("Shown.", [Text(text="x" * 1000, block=True)] * FLOOD_EVENTS)
