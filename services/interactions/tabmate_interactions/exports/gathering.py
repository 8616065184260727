"""Exported spans wait in Redis until their trace is whole or has gone quiet. Any worker may add to one, or take it."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import orjson
from redis.asyncio import Redis

from tabmate.analysis.limits import MAX_SPANS
from tabmate.errors import OverLimit
from tabmate.stores.keys import Keys
from tabmate_interactions.exports.parcels import Parcel

_PARCELS_PER_CALL = 500
_TRACE = ":trace:"
_PARCELS = (b"table", b"logged", b"parcel")  # releases before 0.3.0 write the last, and pass over the others


@dataclass(frozen=True)
class GatheringLimits:
    quiet_ms: int = 1500
    rootless_ms: int = 15_000  # the root may be in a browser or a proxy that exports nothing
    logged_ms: int = 5500  # an SDK holds its logs back for up to 5 s
    max_spans: int = MAX_SPANS
    max_logged: int = 100  # parcels of exceptions
    bytes_per_minute: int = 128 * 2**20  # for each exporter, once masked and compressed
    key_bytes: int = 300  # what Redis spends on a trace beside its parcel
    waiting_seconds: int = 24 * 3600  # for a worker
    late_seconds: int = 300  # for late spans, once it is analysed
    late_traces: int = 10_000
    claim_ms: int = 20_000
    traces_per_claim: int = 1000
    spans_per_claim: int = 10_000


@dataclass(frozen=True, eq=False)
class GatheredTrace:
    key: str
    exporter: str
    parcels: list[Parcel]
    """None at all if it has expired."""
    attempt: int

    @property
    def span_count(self) -> int:
        return sum(parcel.label.span_count for parcel in self.parcels)


@dataclass(frozen=True)
class ClaimedTraces:
    till: int
    traces: list[GatheredTrace]
    others: int
    """How many more are waiting, quiet or not."""


class Gathering:
    def __init__(self, redis: Redis, keys: Keys, limits: GatheringLimits) -> None:
        self.got_whole = asyncio.Event()
        """Set when this worker has added a root that says how many spans its trace has, until the next claim."""
        self._keys = keys
        self._limits = orjson.dumps(limits)
        self._script = redis.register_script((files(__package__) / "gathering.lua").read_text("utf-8"))

    async def add(self, exporter: str, parcels: Sequence[Parcel]) -> int:
        """Returns how many spans were turned away because their trace is full.

        Each exporter's traces are kept apart. Trace ids are no secret, and one span could readdress another's trace.
        """
        turned_away = 0
        for start in range(0, len(parcels), _PARCELS_PER_CALL):
            arguments: list[str | bytes | int] = [self._keys.exports(f"{exporter}:spent")]
            for parcel in parcels[start : start + _PARCELS_PER_CALL]:
                label = parcel.label
                key = self._keys.exports(f"{exporter}{_TRACE}{label.trace}")
                kind = "table:" if label.span_count else "logged:"
                name = kind + hashlib.blake2b(parcel.spans, digest_size=16).hexdigest()
                arguments += [
                    key,
                    name,
                    parcel.to_bytes(),
                    label.span_count,
                    int(label.has_root),
                    label.whole,
                    int(label.lacks_exception),
                ]
            count = await self._run("add", *arguments)
            if count < 0:
                raise OverLimit("This exporter has sent too many spans this minute. Sample fewer.", retry_after=15)
            turned_away += count
        if any(parcel.label.whole for parcel in parcels):
            self.got_whole.set()
        return turned_away

    async def claim(self) -> ClaimedTraces:
        """Some of the traces that are whole or quiet. Unless it is released, a claim lapses."""
        self.got_whole.clear()
        till, traces, others = await self._run("claim")
        return ClaimedTraces(till, [self._trace(key.decode(), flat_fields) for key, flat_fields in traces], others)

    async def release(self, claim: ClaimedTraces) -> None:
        await self._run("release", claim.till, *(trace.key for trace in claim.traces))

    def _trace(self, key: str, flat_fields: list[bytes]) -> GatheredTrace:
        fields = dict(zip(flat_fields[::2], flat_fields[1::2], strict=True))
        return GatheredTrace(
            key=key,
            exporter=key.removeprefix(self._keys.exports("")).rpartition(_TRACE)[0],
            parcels=[Parcel.from_bytes(value) for name, value in fields.items() if name.startswith(_PARCELS)],
            attempt=int(fields.get(b"claims", 0)),
        )

    async def _run(self, action: str, *arguments: str | bytes | int) -> Any:
        sets = [self._keys.due_traces, self._keys.exports("analysed"), self._keys.exports("due")]
        return await self._script(sets, [action, self._limits, *arguments])
