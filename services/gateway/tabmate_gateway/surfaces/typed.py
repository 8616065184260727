"""An answer as standard server-sent events: each typed, and numbered so that a client can resume."""

from tabmate.bus.feed import Feed
from tabmate.jobs.events import End, Event


def frames(feed: Feed, events: list[Event]) -> list[bytes]:
    """`events` is the batch that the feed has just yielded."""
    # A failure that the gateway itself reports is in no log. It has no number, so a client resumes from before it.
    logged = feed.ended or not (events and isinstance(events[-1], End))
    written = "".join(
        (f"id: {number}\n" if logged else "")
        + f"event: {event.type}\ndata: {event.model_dump_json(exclude_none=True)}\n\n"
        for number, event in enumerate(events, feed.position - len(events) + 1)
    )
    return [written.encode()] if written else []
