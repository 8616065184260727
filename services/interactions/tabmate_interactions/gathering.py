"""Exported spans wait in Redis until their trace has gone quiet. Any worker may add to a trace, or take it up."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import orjson
from redis.asyncio import Redis

from tabmate.errors import OverLimit
from tabmate.stores.keys import Keys
from tabmate.stores.traces.limits import MAX_SPANS
from tabmate_interactions.parcels import Parcel

_KEPT_SECONDS = 300  # after a trace's last span
_KEY_BYTES = 300  # what Redis spends on a trace beside its parcel
_CLAIM_MS = 20_000
_TRACES_PER_CLAIM = 50
_PARCELS_PER_CALL = 500


@dataclass(frozen=True)
class Terms:
    quiet_ms: int = 1500
    rootless_ms: int = 15_000  # the root may be in a browser or a proxy that exports nothing
    max_spans: int = MAX_SPANS
    bytes_per_minute: int = 32 * 2**20  # for each exporter, once masked and compressed


@dataclass(frozen=True)
class Gathered:
    key: bytes
    parcels: list[Parcel]

    @property
    def span_count(self) -> int:
        return sum(parcel.label.span_count for parcel in self.parcels)

    @property
    def user(self) -> str | None:
        return min((parcel.label.user for parcel in self.parcels if parcel.label.user), default=(0, None))[1]

    @property
    def session(self) -> str | None:
        return min((parcel.label.session for parcel in self.parcels if parcel.label.session), default=(0, None))[1]


@dataclass(frozen=True)
class Claim:
    till: int
    keys: list[bytes]


class Gathering:
    def __init__(self, redis: Redis, keys: Keys, terms: Terms) -> None:
        self._redis, self._keys, self._terms = redis, keys, terms
        self._script = redis.register_script((files(__package__) / "gathering.lua").read_text("utf-8"))

    async def add(self, exporter: str, parcels: Sequence[Parcel]) -> int:
        """Returns how many spans were turned away because their trace is full.

        Each exporter's traces are kept apart. Trace ids are no secret, and one span could readdress another's trace.
        """
        terms = {
            **vars(self._terms),
            "spent": self._keys.exports(f"{exporter}:spent"),
            "seconds": _KEPT_SECONDS,
            "overhead": _KEY_BYTES,
        }
        turned_away = 0
        for start in range(0, len(parcels), _PARCELS_PER_CALL):
            arguments: list[str | bytes | int] = []
            for parcel in parcels[start : start + _PARCELS_PER_CALL]:
                key = self._keys.exports(f"{exporter}:trace:{parcel.label.trace}")
                arguments += [key, parcel.to_bytes(), parcel.label.span_count, int(parcel.label.has_root)]
            if (count := await self._run("add", orjson.dumps(terms), *arguments)) < 0:
                raise OverLimit("This exporter has sent too many spans this minute. Sample fewer.", retry_after=15)
            turned_away += count
        return turned_away

    async def claim(self) -> Claim:
        """Some of the traces that have gone quiet. Unless it is released, a claim lapses."""
        return Claim(*await self._run("claim", _TRACES_PER_CLAIM, _CLAIM_MS))

    async def read(self, key: bytes) -> Gathered:
        fields: Any = await self._redis.hgetall(key)
        return Gathered(key, [Parcel.from_bytes(value) for name, value in fields.items() if name.startswith(b"parcel")])

    async def has_grown(self, trace: Gathered) -> bool:
        return int(await self._redis.hget(trace.key, "spans") or 0) > trace.span_count

    async def release(self, claim: Claim) -> None:
        await self._run("release", claim.till, *claim.keys)

    async def _run(self, action: str, *arguments: str | bytes | int) -> Any:
        return await self._script([self._keys.exports("due")], [action, *arguments])
