"""How a team gives its copilot a tool: a typed function in the agent folder's `tools.py`, marked with `@tool`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_TIMEOUT = 30


@dataclass(frozen=True, kw_only=True)
class Context:
    """Who is asking. A tool gets it through a parameter of this type, which the model neither sees nor fills."""

    user: str
    name: str = ""
    """For display only: people can often change their own."""
    email: str | None = None
    """Only an address that the sign-in provider has verified."""
    roles: frozenset[str] = frozenset()
    session: str | None = None
    """None for the messages API, which has no sessions."""
    locales: tuple[str, ...] = ()
    """The browser's language tags, the preferred one first."""
    answer: str = ""
    """The id of the answer being written. It stays the same if another worker takes the answer over."""


@dataclass(frozen=True)
class ToolOptions:
    timeout: float = DEFAULT_TIMEOUT
    confirm: bool = False
    roles: frozenset[str] | None = None
    read_only: bool = False
    idempotent: bool = False


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    timeout: float = DEFAULT_TIMEOUT,
    confirm: bool = False,
    roles: str | Iterable[str] | None = None,
    read_only: bool = False,
    idempotent: bool = False,
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    confirm: bool = False,
    roles: str | Iterable[str] | None = None,
    read_only: bool = False,
    idempotent: bool = False,
) -> F | Callable[[F], F]:
    """Offer a function, sync or async, to the model, which reads its name, docstring and parameters.

    It returns text, anything that has a JSON form, or a `Flow`. After `timeout` seconds it counts as failed.
    With `confirm`, the user is shown each call, and it runs only if they reply yes. With `roles`, it exists only for
    users who have one of them.

    A tool is taken to change something unless it is marked `read_only`. A call that a worker's crash cut off is made
    again only if the tool is `read_only` or `idempotent`.
    """
    if isinstance(roles, str):
        roles = [roles]
    options = ToolOptions(timeout, confirm, None if roles is None else frozenset(roles), read_only, idempotent)

    def mark(function: F) -> F:
        function.__dict__["_tabmate_tool"] = options
        return function

    return mark(function) if function else mark


def options_of(candidate: object) -> ToolOptions | None:
    """The options of a function marked with `@tool`, and None for anything else."""
    options = getattr(candidate, "_tabmate_tool", None) if callable(candidate) else None
    return options if isinstance(options, ToolOptions) else None
