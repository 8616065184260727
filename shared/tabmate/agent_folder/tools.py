"""How a team gives its copilot a tool: a typed function in the agent folder's `tools.py`, marked with `@tool`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_TIMEOUT = 30


@dataclass(frozen=True, kw_only=True)
class Context:
    """Who is asking. A tool gets it through a parameter of this type, which the model neither sees nor fills."""

    user: str
    session: str | None = None
    """None for the messages API, which has no sessions."""
    locales: tuple[str, ...] = ()
    """The browser's language tags, the preferred one first."""
    answer: str = ""
    """The id of the answer being written. It stays the same if another worker takes the answer over."""


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, timeout: float = DEFAULT_TIMEOUT) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, *, timeout: float = DEFAULT_TIMEOUT) -> F | Callable[[F], F]:
    """Offer a function, sync or async, to the model, which reads its name, docstring and parameters.

    It returns text, anything that has a JSON form, or a `Flow`. After `timeout` seconds it counts as failed.
    """

    def mark(function: F) -> F:
        function.__dict__["_tabmate_timeout"] = timeout
        return function

    return mark(function) if function else mark


def timeout_of(candidate: object) -> float | None:
    """The timeout of a function marked with `@tool`, and None for anything else."""
    timeout = getattr(candidate, "_tabmate_timeout", None) if callable(candidate) else None
    return timeout if isinstance(timeout, int | float) else None
