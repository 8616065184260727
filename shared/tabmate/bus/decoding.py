"""Reads a job's log, which a worker of a later release may have written."""

import orjson
from pydantic import ValidationError

from tabmate.jobs.events import EVENT, End, Event


def decode_event(stored: bytes | str) -> Event | None:
    """None for an event that this release does not know. An end is always an end, whatever its reason."""
    try:
        return EVENT.validate_json(stored)
    except ValidationError:
        return End() if orjson.loads(stored).get("type") == "end" else None
