"""Who made a request, and what they may do."""

from collections.abc import Iterable
from dataclasses import dataclass

from tabmate.errors import Forbidden
from tabmate.jobs.questions import Asker
from tabmate.runtime.settings import Scope
from tabmate.stores.scopes import Viewer


@dataclass(frozen=True)
class Caller:
    id: str
    """The user id under which their sessions, memories and traces are stored."""
    name: str
    scopes: frozenset[Scope]
    email: str | None = None
    """Only an address that the sign-in provider has verified."""
    roles: frozenset[str] = frozenset()
    is_maintainer: bool = False
    """Whether they may see the whole team's problems, traces and usage."""
    has_api_key: bool = False

    @property
    def asker(self) -> Asker:
        """What the agent, and a team's tools, may know of them."""
        return Asker(
            name=self.name,
            email=self.email,
            roles=self.roles,
            is_maintainer=self.is_maintainer,
            sees_problems="problems" in self.scopes,
        )

    @property
    def viewer(self) -> Viewer:
        """Whose problems and traces they may see."""
        return Viewer(self.id, self.is_maintainer)

    def require(self, *any_of: Scope) -> None:
        if not self.scopes.isdisjoint(any_of):
            return
        if self.has_api_key:
            raise Forbidden(f"This API key lacks the scope '{any_of[0]}'. Its scopes are set in API_KEY_SCOPES.")
        raise Forbidden("An exporter needs an API key, since it may deliver to any user.")


class Maintainers:
    """The `MAINTAINERS` setting. An entry's form says what it is, so a subject cannot pass for an email."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._everyone = False
        self._roles: set[str] = set()
        self._emails: set[str] = set()
        self._ids: set[str] = set()
        self._subjects: set[str] = set()
        for entry in entries:
            if entry == "*":
                self._everyone = True
            elif entry.lower().startswith("role:"):
                self._roles.add(entry.partition(":")[2].strip())
            elif "@" in entry:
                self._emails.add(entry.lower())
            elif entry.startswith(("key-", "oidc-")):
                self._ids.add(entry)
            else:
                self._subjects.add(entry)

    def include(
        self, id: str, *, subject: str | None = None, email: str | None = None, roles: Iterable[str] = ()
    ) -> bool:
        return (
            self._everyone
            or id in self._ids
            or subject in self._subjects
            or (email is not None and email.lower() in self._emails)
            or not self._roles.isdisjoint(roles)
        )
