"""An export, read and masked, and split by trace into parcels that can wait in Redis for the rest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

import msgspec
from isal import isal_zlib
from pydantic import BaseModel

from tabmate.analysis.examining import by_trace
from tabmate.analysis.formats import export_as_recording
from tabmate.analysis.formats.otlp_logs import Logged, read_exceptions, with_exceptions
from tabmate.analysis.spans import Span, digest
from tabmate.runtime.users import Users
from tabmate.stores.claims import ticket
from tabmate.stores.sightings import Browser
from tabmate.stores.unclaimed import ServedRequest
from tabmate_interactions.exports import span_table

MAX_TRACES_PER_EXPORT = 10_000
_MOST_TICKETS = 4
_SECOND = 1e9
_SPAN_LINES = msgspec.json.Decoder(Span)
_LOGGED = msgspec.json.Decoder(Logged)


class NamedId(NamedTuple):
    """A user or a session that a span names. The earliest in a trace counts: the request, before what it caused."""

    start: int
    id: str


class Label(BaseModel, frozen=True):
    version: Literal[1, 2] = 2  # version 1 has a line of JSON for each span, in place of a table
    trace: str  # a digest of its id, which may be any text
    span_count: int  # 0 in a parcel of logged exceptions
    has_root: bool
    whole: int = 0  # how many spans its trace has in all, if its root says
    lacks_exception: bool = False  # a span failed, and none says of what
    user: NamedId | None
    session: NamedId | None
    request: ServedRequest | None = None


@dataclass(frozen=True)
class Parcel:
    label: Label
    spans: bytes

    def to_bytes(self) -> bytes:
        return self.label.model_dump_json().encode() + b"\n" + self.spans

    @staticmethod
    def from_bytes(stored: bytes) -> "Parcel":
        label, _, spans = stored.partition(b"\n")
        return Parcel(Label.model_validate_json(label), spans)


def wrap_export(data: bytes, protobuf: bool, users: Users, received_at: float) -> tuple[list[Parcel], int, int]:
    """A parcel for each trace, the number of spans left over, and the number that could not be read."""
    recording = export_as_recording(data, protobuf=protobuf)
    spans = recording.spans
    lags = _lags(spans, received_at)
    parcels = [_wrap(own, users, lags) for own in islice(by_trace(spans).values(), MAX_TRACES_PER_EXPORT)]
    return parcels, len(spans) - sum(parcel.label.span_count for parcel in parcels), recording.unread


def wrap_exceptions(data: bytes, protobuf: bool) -> list[Parcel]:
    """A parcel for each trace that has an exception in this export of logs."""
    traces: dict[str, list[Logged]] = defaultdict(list)
    for logged in read_exceptions(data, protobuf=protobuf):
        traces[logged.trace_id].append(logged)
    return [
        Parcel(
            Label(trace=digest(trace_id), span_count=0, has_root=False, user=None, session=None),
            isal_zlib.compress(b"\n".join(map(msgspec.json.encode, own)), level=1),
        )
        for trace_id, own in islice(traces.items(), MAX_TRACES_PER_EXPORT)
    ]


def unwrap(parcels: Sequence[Parcel]) -> list[Span]:
    """Each span once, however often it was sent, with the exception that was logged in it."""
    traces: dict[str, list[Span]] = defaultdict(list)
    logged: list[Logged] = []
    for parcel in parcels:
        label, content = parcel.label, isal_zlib.decompress(parcel.spans)
        if not label.span_count:
            logged += _LOGGED.decode_lines(content)
        else:
            traces[label.trace] += (
                span_table.decode(content) if label.version > 1 else _SPAN_LINES.decode_lines(content)
            )
    return with_exceptions(list(chain.from_iterable(map(_distinct, traces.values()))), logged)


def _distinct(spans: list[Span]) -> list[Span]:
    if len({span.id for span in spans}) == len(spans):
        return spans
    return list({msgspec.msgpack.encode(span): span for span in spans}.values())


def _wrap(spans: list[Span], users: Users, lags: Mapping[str, float]) -> Parcel:
    named = {name: users.named(name) for name in {span.user for span in spans}}
    roots = [span for span in spans if not span.parent_id]
    is_failed = any(span.error is not None for span in spans)
    label = Label(
        trace=digest(spans[0].trace_id),
        span_count=len(spans),
        has_root=bool(roots),
        whole=max((root.whole for root in roots), default=0),
        lacks_exception=is_failed and not any(span.raised for span in spans),
        user=_earliest([(span.start or 0, user) for span in spans if (user := named[span.user])]),
        session=_earliest([(span.start or 0, span.session) for span in spans if span.session]),
        request=_served_request(spans, lags),
    )
    for span in spans:
        span.user = span.session = span.client_address = span.user_agent = ""  # these say who somebody is
    return Parcel(label, isal_zlib.compress(span_table.encode(spans), level=1))


def _earliest(names: list[tuple[int, str]]) -> NamedId | None:
    return NamedId(*min(names)) if names else None


def _served_request(spans: list[Span], lags: Mapping[str, float]) -> ServedRequest | None:
    """The longest, since it holds the others. Their starts are on different clocks."""
    served = [span for span in spans if span.kind == "server" and span.start]
    if not served:
        return None
    span = max(served, key=lambda span: (bool(span.path), not span.parent_id, span.duration or 0))
    first = sorted(served, key=lambda span: span.start or 0)[:_MOST_TICKETS]
    marks = {one.facts.page_claims for one in first if one.facts} - {""}
    return ServedRequest(
        path=span.path,
        start=(span.start or 0) / _SECOND,
        end=_end(span),
        lag=lags[span.service],
        browser=Browser.of(span.client_address, span.user_agent),
        tickets=tuple(ticket(one.trace_id, one.id) for one in first),
        has_script=bool(marks),
        is_cacheable="shared" in marks,
    )


def _lags(spans: list[Span], received_at: float) -> dict[str, float]:
    """By service, since a collector's export holds the spans of many machines."""
    lags: dict[str, float] = {}
    for span in spans:
        if span.kind == "server":
            lag = received_at - _end(span)
            lags[span.service] = min(lag, lags.get(span.service, lag))
    return lags


def _end(span: Span) -> float:
    return ((span.start or 0) + (span.duration or 0)) / _SECOND
