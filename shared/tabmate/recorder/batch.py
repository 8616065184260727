"""Traces that have one source and go to one place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tabmate.stores.scopes import examples_scope, export_scopes, upload_scopes
from tabmate.stores.sessions import Session
from tabmate.stores.traces.entries import AnalysedTrace, Purpose, short_hash


@dataclass(frozen=True)
class TraceBatch:
    traces: Sequence[AnalysedTrace]
    """Oldest first."""
    source: str
    """The exporter, or the session that uploaded them."""
    scopes: Sequence[str]
    """The narrowest first."""
    session: Session | None
    roles: Mapping[str, Purpose] = field(default_factory=dict)
    """By the id of a trace."""
    reply_to: str = ""
    """The job whose reply gives the news. Without one the news goes to the session's outbox."""
    repeat: bool = False
    """Whether to say findings that the session has heard before."""
    replaces: bool = False
    """Whether a trace takes the place of its stored analysis even if that has more spans."""

    @staticmethod
    def exported(
        traces: Sequence[AnalysedTrace],
        exporter: str,
        user: str | None,
        session: Session | None,
        roles: Mapping[str, Purpose] | None = None,
    ) -> "TraceBatch":
        return TraceBatch(traces, exporter, export_scopes(exporter, user), session, roles or {})

    @staticmethod
    def uploaded(traces: Sequence[AnalysedTrace], session: Session, job: str, *, repeat: bool = False) -> "TraceBatch":
        return TraceBatch(traces, session.id, upload_scopes(session.user), session, reply_to=job, repeat=repeat)

    @property
    def counted_in(self) -> Sequence[str]:
        """The scopes whose problems and routes it adds to."""
        if self.session and any(trace.entry.is_example for trace in self.traces):
            return [examples_scope(self.session.user)]
        return self.scopes

    def record_of(self, trace: AnalysedTrace) -> str:
        return record_id(self.source, trace.entry.id)


def record_id(source: str, trace: str) -> str:
    """Trace ids are no secret, so one source must not be able to replace the copy of another."""
    return short_hash(f"{source}\n{trace}")
