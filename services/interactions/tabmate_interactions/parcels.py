"""An export, read and masked, and split by trace into parcels that can wait in Redis for the rest."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from pydantic import BaseModel

from tabmate.runtime.users import Users
from tabmate_interactions.analysis import by_trace
from tabmate_interactions.formats import read_export
from tabmate_interactions.spans import Span, decode, digest, encode

MAX_TRACES_PER_EXPORT = 10_000


class Mention(NamedTuple):
    """A user or a session that a span names. The earliest in a trace counts: the request, before what it caused."""

    start: int
    id: str


class Label(BaseModel, frozen=True):
    version: Literal[1] = 1
    trace: str  # a digest of its id, which may be any text
    span_count: int
    has_root: bool
    user: Mention | None
    session: Mention | None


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


def wrap_export(data: bytes, protobuf: bool, users: Users) -> tuple[list[Parcel], int]:
    """A parcel for each trace, and the number of spans left over."""
    spans = read_export(data, protobuf=protobuf)
    parcels = [_wrap(own, users) for own in islice(by_trace(spans).values(), MAX_TRACES_PER_EXPORT)]
    return parcels, len(spans) - sum(parcel.label.span_count for parcel in parcels)


def unwrap(parcels: Iterable[Parcel]) -> list[Span]:
    """Each span once, however often it was sent."""
    lines = dict.fromkeys(line for parcel in parcels for line in zlib.decompress(parcel.spans).split(b"\n"))
    return decode(b"\n".join(lines))


def _wrap(spans: list[Span], users: Users) -> Parcel:
    named = {name: users.named(name) for name in {span.user for span in spans}}
    label = Label(
        trace=digest(spans[0].trace_id),
        span_count=len(spans),
        has_root=any(not span.parent_id for span in spans),
        user=min((Mention(span.start or 0, user) for span in spans if (user := named[span.user])), default=None),
        session=min((Mention(span.start or 0, span.session) for span in spans if span.session), default=None),
    )
    for span in spans:
        span.user = span.session = ""  # the first is often an email address
    return Parcel(label, zlib.compress(encode(spans), level=1))
