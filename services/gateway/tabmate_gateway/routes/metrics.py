"""Prometheus metrics: this gateway's own, and those of the queues and exports, which are the same from any gateway."""

from contextlib import suppress

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Gauge, generate_latest
from redis.exceptions import RedisError

from tabmate.bus.census import Census, census
from tabmate.stores.exports import ExportsState, Unit
from tabmate_gateway.routing import MetricsCaller, signed_in_router
from tabmate_gateway.state import Gateway

router = signed_in_router("Health")

_QUEUE_GAUGES = {
    "tabmate_queue_depth": "Jobs that wait for a worker.",
    "tabmate_queue_running": "Jobs that a worker holds.",
    "tabmate_queue_age_seconds": "How long the oldest waiting job has waited.",
    "tabmate_workers": "Workers whose lease is valid.",
}
_EXPORT_COUNTERS: dict[Unit, str] = {
    "exports_refused": "Exports that were answered with an error.",
    "spans_dropped": "Spans that came and were not analysed.",
    "traces_dropped": "Traces that came and were not analysed.",
    "traces_undelivered": "Analysed traces that reached no session.",
    "traces_delivered_later": "Traces that were matched with a session after their analysis.",
    "traces_not_stored": "Traces of a flood that were analysed and counted, but have no waterfall.",
}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(gateway: Gateway, caller: MetricsCaller) -> Response:
    now = CollectorRegistry()
    redis_up = Gauge("tabmate_redis_up", "Whether Redis answered this scrape, and can write to its disk.", registry=now)
    with suppress(RedisError):
        await gateway.redis.ping()  # with a full disk the reads below still work, and would show every worker as gone
        _add_queues(await census(gateway.redis, gateway.keys, dead_letters=1), now)
        _add_exports(await gateway.exports.state(), now)
        redis_up.set(1)
    return Response(generate_latest() + generate_latest(now), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _add_queues(found: Census, registry: CollectorRegistry) -> None:
    gauges = [Gauge(name, meaning, ["queue"], registry=registry) for name, meaning in _QUEUE_GAUGES.items()]
    for state in found.queues:
        values = state.waiting, state.running, state.oldest_waiting_seconds, len(state.workers)
        for gauge, value in zip(gauges, values, strict=True):
            gauge.labels(state.queue).set(value)
    Gauge("tabmate_dead_letters", "Entries in the dead-letter stream.", registry=registry).set(found.dead_letter_count)


def _add_exports(state: ExportsState, registry: CollectorRegistry) -> None:
    Gauge("tabmate_traces_waiting", "Acknowledged traces that await analysis.", registry=registry).set(state.waiting)
    lag = Gauge("tabmate_trace_lag_seconds", "How long the oldest whole trace has waited.", registry=registry)
    lag.set(state.lag_seconds)
    counters = {
        unit: Counter(f"tabmate_{unit}", meaning, ["reason"], registry=registry)
        for unit, meaning in _EXPORT_COUNTERS.items()
    }
    for counted in state.counts:
        if counted.unit in counters:  # a later release may count more
            counters[counted.unit].labels(counted.reason).inc(counted.count)
