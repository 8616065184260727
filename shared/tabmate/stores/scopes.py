"""Who may see what. Traces, problems and routes are kept once for each scope, and a reader sees a few scopes.

| Scope | Holds |
| --- | --- |
| `team` | All that was exported |
| `<user>` | What reached that user's sessions, what they uploaded, and what their key exported that is nobody's |
| `<user>:uploads` | Only what they uploaded, for a maintainer to see beside the team's |
| `<user>:examples` | The problems and routes of the examples that they tried, which no reader sees |

Without sign-in there is one user, and their scope holds everything.
"""

from dataclasses import dataclass

from tabmate.runtime.users import LOCAL_USER

TEAM = "team"  # no user has this id
SCOPE_SECONDS = 30 * 24 * 3600  # for how long problems, routes and their counts outlast their last trace


@dataclass(frozen=True)
class Viewer:
    user: str
    is_maintainer: bool = False

    @property
    def scopes(self) -> list[str]:
        if self.is_maintainer and self.user != LOCAL_USER:
            return [TEAM, _uploads(self.user)]
        return [self.user]


def export_scopes(exporter: str, recipient: str | None) -> list[str]:
    """Where an exported trace is kept, the narrowest scope first."""
    if exporter == LOCAL_USER:
        return [LOCAL_USER]
    return [recipient or exporter, TEAM]


def upload_scopes(user: str) -> list[str]:
    """Where an uploaded trace is kept, the user's own scope first."""
    return [LOCAL_USER] if user == LOCAL_USER else [user, _uploads(user)]


def examples_scope(user: str) -> str:
    return f"{user}:examples"


def _uploads(user: str) -> str:
    return f"{user}:uploads"
