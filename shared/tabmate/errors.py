"""Failures whose message is one plain sentence, fit to show to the person who met them."""

from collections.abc import Mapping, Sequence
from typing import Any


class TabmateError(Exception):
    """The base. `status` is the HTTP status that the gateway answers with."""

    status = 500

    def __init__(self, message: str, *, status: int | None = None, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.status = status or self.status
        self.retry_after = retry_after


class SetupError(TabmateError):
    """A setting or a file of the agent folder is wrong. The command prints it and exits."""


class BadInput(TabmateError):
    status = 400


class NotSignedIn(TabmateError):
    status = 401


class Forbidden(TabmateError):
    status = 403


class NotFound(TabmateError):
    status = 404


class TooLarge(TabmateError):
    status = 413


class OverLimit(TabmateError):
    status = 429


class Unavailable(TabmateError):
    status = 503


def describe(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's first complaint as `field: problem`, without the value, which may be a secret."""
    first = errors[0]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
    problem = first["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{field}: {problem}." if field else f"{problem}."
