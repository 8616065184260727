"""A trace as it is listed, on its way into the store, and on its way out."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

import msgspec
from isal import isal_zlib
from pydantic import BaseModel

from tabmate.analysis.kinds import is_failure
from tabmate.analysis.report import FindingKind, Timing, TraceReport, TraceSummary
from tabmate.analysis.runs import Run
from tabmate_probe.masking.addresses import mask_span_name, mask_url

Origin = Literal["export", "upload"]
Purpose = Literal["page", "call", "other", "action", ""]
"""What the browser made the request for, where its tab says. An `action` is the page's own trace."""

_FIT_FOR_AN_ADDRESS = re.compile(r"[0-9A-Za-z_-]{16,64}")
_SCHEME_AND_HOST = re.compile(r"^\w+://[^/]*")


class TraceEntry(BaseModel):
    """Small enough to read a thousand of, for a list or a search."""

    version: Literal[1] = 1
    id: str  # the trace's own id, where that is unique and fit for an address
    trace_id: str
    origin: Origin
    name: str
    service: str
    route: str
    address: str  # masked, and a whole URL or only a path, as the span gives it
    status: int  # the HTTP status, or 0
    started_at: datetime
    request_ms: float
    span_count: int
    kinds: list[FindingKind]  # of each finding
    problems: list[str]
    unhandled: bool = False  # the request or a task failed with one of its findings
    served_kinds: list[FindingKind] = []  # of a page's action: what the server's traces of its requests showed
    served_status: int = 0  # of a page's action: the highest HTTP status that the app gave it
    is_example: bool = False  # listed, but in none of the problems and routes
    is_masked: bool = True  # absent from those of release 0.2.0, which left secrets in paths

    @classmethod
    def read(cls, stored: bytes | str) -> Self:
        entry = cls.model_validate_json(stored)
        if "is_masked" not in entry.model_fields_set:
            entry.name, entry.route = mask_span_name(entry.name), mask_span_name(entry.route)
            pattern = entry.route.partition(" ")[2]
            entry.address = mask_url(entry.address, pattern)
        return entry

    @classmethod
    def of(cls, summary: TraceSummary, key: str, origin: Origin, address: str = "", status: int = 0) -> Self:
        return cls(
            id=key if _FIT_FOR_AN_ADDRESS.fullmatch(key) else short_hash(key),
            trace_id=summary.trace_id,
            origin=origin,
            name=summary.name,
            service=summary.service,
            route=summary.route or summary.name,
            address=address,
            status=status,
            started_at=summary.started_at,
            request_ms=summary.request_ms,
            span_count=summary.span_count,
            kinds=[finding.kind for finding in summary.findings],
            problems=list(dict.fromkeys(finding.problem for finding in summary.findings if finding.problem)),
            served_kinds=list(dict.fromkeys(one.kind for request in summary.served for one in request.findings)),
            unhandled=any(finding.unhandled for finding in summary.findings),
        )

    @property
    def listed_status(self) -> int:
        return self.status or self.served_status

    @property
    def failed(self) -> bool:
        return self.listed_status >= 500 or any(is_failure(kind, self.unhandled) for kind in self.kinds)

    @property
    def path(self) -> str:
        return _SCHEME_AND_HOST.sub("", self.address)

    @property
    def route_key(self) -> str:
        """The same for all runs of one request."""
        return route_key(self.service, self.route)


@dataclass(frozen=True)
class AnalysedTrace:
    entry: TraceEntry
    summary: TraceSummary
    timing: Timing | None = None
    report: bytes = b""
    """Compressed JSON. It is empty for a trace that is stored already, or that is to be counted and not stored."""

    @property
    def run(self) -> Run:
        return Run.of(self.summary, self.entry.path, self.entry.status)


@dataclass(frozen=True)
class ListedTrace:
    entry: TraceEntry
    record: str
    """Names this copy in the store. Each exporter has its own copy of a trace, and so has each uploading session."""
    token: str
    """Names its waterfall in links."""
    position: int = 0
    """When it was stored, in microseconds."""
    role: Purpose = ""


@dataclass(frozen=True)
class StoredTrace:
    token: str
    key: str
    summary: TraceSummary


def pack_report(report: TraceReport) -> tuple[TraceSummary, bytes]:
    """Packing a large report takes a while, so it is done where the analysis is."""
    summary = TraceSummary(**{field: getattr(report, field) for field in TraceSummary.model_fields})
    text = msgspec.json.encode(report, enc_hook=vars)  # as pydantic would write it, in half the time
    return summary, isal_zlib.compress(text, level=1)


def route_key(service: str, route: str) -> str:
    return short_hash(f"{service}\n{route}")


def short_hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()
