"""How exports fare: how far the analysis is behind, and what was refused, dropped or reached nobody, and why."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import structlog
from redis.asyncio import Redis

from tabmate.stores.keys import Keys

log = structlog.get_logger()

Unit = Literal[
    "exports_refused",
    "spans_dropped",
    "traces_dropped",
    "traces_undelivered",
    "traces_delivered_later",
    "traces_not_stored",
]
Reason = Literal[
    "behind",
    "over_limit",
    "unreadable",
    "grpc",
    "too_many_traces",
    "too_many_spans",
    "analysis_failed",
    "expired",
    "no_session",
    "no_sighting",
    "several_sessions",
    "session_found",
    "flood",
]

EXPLANATIONS: Mapping[Reason, str] = {
    "behind": "Tabmate was too busy or the analysis was behind, so the exporter was asked to try again.",
    "over_limit": "The exporter sent too much in a minute or in one request.",
    "unreadable": "The export, or some of its spans, could not be read or had no trace id.",
    "grpc": (
        "An exporter sent gRPC, and Tabmate takes OTLP over HTTP. "
        "Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf for the app, or use its SDK's HTTP exporter."
    ),
    "too_many_traces": "One export or file held too many traces.",
    "too_many_spans": "One trace held too many spans.",
    "analysis_failed": "The analysis failed. The log of the interactions service has the cause.",
    "expired": "No worker analysed it within a day.",
    "no_session": "No session was open for it. It is in the team's list.",
    "no_sighting": "It names no session, and no open tab made its request. It is in the team's list.",
    "several_sessions": "Several tabs made its request at the same moment. It is in the team's list.",
    "session_found": "It had reached nobody at first, and then its tab was found.",
    "flood": "It was analysed and counted, but of a flood only a sample is stored.",
}
_KEPT_SECONDS = 30 * 24 * 3600
_GRPC_RECALLED_SECONDS = 600
_LOG_EVERY_SECONDS = 30


@dataclass(frozen=True)
class Count:
    unit: Unit
    reason: Reason
    count: int


@dataclass(frozen=True)
class ExportsState:
    waiting: int
    """Traces that were acknowledged and are not analysed yet."""
    lag_seconds: float
    counts: list[Count]


class Exports:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._due, self._counts = keys.due_traces, keys.exports("counts")
        self._grpc = keys.exports("grpc")
        self._logged_at: dict[Reason, float] = {}

    async def lag_seconds(self) -> float:
        """For how long the oldest trace that is ready for analysis has been waiting."""
        async with self._redis.pipeline(transaction=False) as pipe:
            pipe.time()
            pipe.zrange(self._due, 0, 0, withscores=True)
            (seconds, microseconds), oldest = await pipe.execute()
        if not oldest:
            return 0
        [(_, due_ms)] = oldest
        return max(0.0, round(float(seconds + microseconds / 1e6 - due_ms / 1000), 3))

    async def count(self, reason: Reason, **amounts: int) -> None:
        """Add to the counts, by unit. The log has each reason at most twice a minute, with its totals so far."""
        amounts = {unit: amount for unit, amount in amounts.items() if amount}
        if not amounts:
            return
        async with self._redis.pipeline() as pipe:
            for unit, amount in amounts.items():
                pipe.hincrby(self._counts, f"{unit} {reason}", amount)
            pipe.expire(self._counts, _KEPT_SECONDS)
            *totals, _ = await pipe.execute()
        now = time.monotonic()
        if reason not in self._logged_at or now - self._logged_at[reason] >= _LOG_EVERY_SECONDS:
            self._logged_at[reason] = now
            _log(reason, dict(zip(amounts, totals, strict=True)))

    async def note_grpc(self) -> None:
        await self._redis.set(self._grpc, 1, ex=_GRPC_RECALLED_SECONDS)
        await self.count("grpc", exports_refused=1)

    async def was_sent_grpc(self) -> bool:
        """Whether an exporter did so in the last ten minutes."""
        return bool(await self._redis.exists(self._grpc))

    async def state(self) -> ExportsState:
        stored: Any = await self._redis.hgetall(self._counts)
        counts = []
        for field, count in sorted(stored.items()):
            unit, reason = field.decode().split()
            counts.append(Count(unit, reason, int(count)))
        return ExportsState(await self._redis.zcard(self._due), await self.lag_seconds(), counts)


def _log(reason: Reason, totals: dict[str, int]) -> None:
    if "traces_delivered_later" in totals:
        return
    if "traces_undelivered" in totals:
        log.info(f"A trace reached nobody. {EXPLANATIONS[reason]}", reason=reason, **totals)
    elif "traces_not_stored" in totals:
        log.info(f"A trace has no waterfall. {EXPLANATIONS[reason]}", reason=reason, **totals)
    else:
        log.warning(f"Spans were refused or dropped. {EXPLANATIONS[reason]}", reason=reason, **totals)
