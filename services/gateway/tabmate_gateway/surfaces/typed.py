"""An answer as standard server-sent events: each typed, and numbered so that a client can resume."""

from tabmate.bus.feed import Feed
from tabmate.jobs.events import Event


def frames(feed: Feed, events: list[Event]) -> list[bytes]:
    """`events` is the batch that the feed has just yielded."""
    # A failure that the gateway itself reports is in no log. It has no number, so a client resumes from before it.
    ids = [f"id: {number}\n" for number in feed.numbers] or [""] * len(events)
    written = "".join(
        f"{id}event: {event.type}\ndata: {event.model_dump_json(exclude_none=True)}\n\n"
        for id, event in zip(ids, events, strict=True)
    )
    return [written.encode()] if written else []
