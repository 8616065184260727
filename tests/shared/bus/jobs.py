"""Jobs that mean nothing, and ways to read what comes of them."""

import asyncio
from typing import ClassVar, Literal

from tabmate.jobs.events import Text
from tabmate.jobs.job import Job, Queue


class Chore(Job, frozen=True):
    queue: ClassVar[Queue] = "questions"
    kind: Literal["chore"] = "chore"
    user: str = "ana"
    name: str = ""


class Hurried(Chore, frozen=True):
    seconds: ClassVar[int] = 1


async def for_ever(job, run):
    run.say("Begun.")
    await asyncio.Event().wait()


async def next_events(feed):
    while not (events := await anext(feed)):
        pass
    return events


async def rest_of(feed):
    with feed:
        return [event async for events in feed for event in events]


def text_of(events):
    return "".join(event.text for event in events if isinstance(event, Text))
