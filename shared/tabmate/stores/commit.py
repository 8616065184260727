"""A write that a store describes, and that the bus makes as it ends a job."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Commit:
    """Redis commands that run in the same step as the job's end, so exactly once, provided that a key still exists."""

    if_exists: str
    commands: list[list[str]]
