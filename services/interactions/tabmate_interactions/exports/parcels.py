"""An export, read and masked, and split by trace into parcels that can wait in Redis for the rest."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import msgspec
from pydantic import BaseModel

from tabmate.analysis.examining import by_trace
from tabmate.analysis.formats import export_as_recording
from tabmate.analysis.formats.otlp_logs import Logged, read_exceptions, with_exceptions
from tabmate.analysis.spans import Span, decode, digest, encode
from tabmate.runtime.users import Users
from tabmate.stores.sightings import Browser
from tabmate.stores.unclaimed import ServedRequest

MAX_TRACES_PER_EXPORT = 10_000
_SECOND = 1e9
_LOGGED = msgspec.json.Decoder(Logged)


class NamedId(NamedTuple):
    """A user or a session that a span names. The earliest in a trace counts: the request, before what it caused."""

    start: int
    id: str


class Label(BaseModel, frozen=True):
    version: Literal[1] = 1
    trace: str  # a digest of its id, which may be any text
    span_count: int  # 0 in a parcel of logged exceptions
    has_root: bool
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
            _compress(b"\n".join(map(msgspec.json.encode, own))),
        )
        for trace_id, own in islice(traces.items(), MAX_TRACES_PER_EXPORT)
    ]


def unwrap(parcels: Sequence[Parcel]) -> list[Span]:
    """Each span once, however often it was sent, with the exception that was logged in it."""
    spans = decode(_lines(parcel for parcel in parcels if parcel.label.span_count))
    logged = _LOGGED.decode_lines(_lines(parcel for parcel in parcels if not parcel.label.span_count))
    return with_exceptions(spans, logged)


def _lines(parcels: Iterable[Parcel]) -> bytes:
    lines = dict.fromkeys(line for parcel in parcels for line in zlib.decompress(parcel.spans).split(b"\n"))
    return b"\n".join(lines)


def _wrap(spans: list[Span], users: Users, lags: Mapping[str, float]) -> Parcel:
    named = {name: users.named(name) for name in {span.user for span in spans}}
    named_users = (NamedId(span.start or 0, named[span.user] or "") for span in spans if named[span.user])
    named_sessions = (NamedId(span.start or 0, span.session) for span in spans if span.session)
    label = Label(
        trace=digest(spans[0].trace_id),
        span_count=len(spans),
        has_root=any(not span.parent_id for span in spans),
        lacks_exception=any(span.error is not None for span in spans) and not any(span.raised for span in spans),
        user=min(named_users, default=None),
        session=min(named_sessions, default=None),
        request=_served_request(spans, lags),
    )
    for span in spans:
        span.user = span.session = span.client_address = span.user_agent = ""  # these say who somebody is
    return Parcel(label, _compress(encode(spans)))


def _compress(lines: bytes) -> bytes:
    """With small tables. Setting up the usual ones takes five times as long as compressing ten spans."""
    compressor = zlib.compressobj(level=1, wbits=13, memLevel=5)
    return compressor.compress(lines) + compressor.flush()


def _served_request(spans: list[Span], lags: Mapping[str, float]) -> ServedRequest | None:
    """The longest, since it holds the others. Their starts are on different clocks."""
    served = [span for span in spans if span.path and span.start]
    if not served:
        return None
    span = max(served, key=lambda span: (not span.parent_id, span.duration or 0))
    return ServedRequest(
        path=span.path,
        start=(span.start or 0) / _SECOND,
        end=_end(span),
        lag=lags[span.service],
        browser=Browser.of(span.client_address, span.user_agent),
        clock=digest(span.service),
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
