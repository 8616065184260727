"""The transcriber's job."""

from typing import ClassVar, Literal

from tabmate.jobs.job import Job, Queue


class Transcribe(Job, frozen=True):
    """The payload is one recording, and the result is what is said in it."""

    queue: ClassVar[Queue] = "transcriptions"
    seconds: ClassVar[int] = 600  # the first one waits for the local model's download

    kind: Literal["transcribe"] = "transcribe"
    locales: list[str]
