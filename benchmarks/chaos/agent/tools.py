"""The tools that the scripted model calls. `CALLS` lies in the working directory, which all processes share."""

import asyncio
import os
import time

from benchmarks.chaos.ledger import CALLS, CRASHED, FLOOD_EVENTS
from tabmate import tool
from tabmate.jobs.events import Text
from tabmate_llm_worker.tools.outcomes import Shown


@tool
async def charge(id: str) -> str:
    """Something that must not be done twice."""
    with open(CALLS, "a") as file:  # noqa: ASYNC230, PTH123
        print(id, os.getpid(), time.monotonic(), file=file)
    await asyncio.sleep(0.1)
    return "Charged."


@tool
async def crash(id: str) -> str:
    """Take the worker down, and all its other jobs."""
    os._exit(CRASHED)


@tool
async def flood(id: str) -> Shown:
    """Show more than a socket's buffers hold."""
    await asyncio.sleep(1)
    return Shown("Shown.", [Text(text="x" * 1000, block=True)] * FLOOD_EVENTS)
