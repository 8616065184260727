"""How many exported spans one worker analyses, and how soon a tester among them hears of a new problem."""

import argparse
import asyncio
import base64
import itertools
import json
import math
import random
import statistics
import string
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import psutil
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from redis.asyncio import Redis

from benchmarks.rig import rig
from benchmarks.table import Row, pythons, record
from benchmarks.waves import cpu_seconds, resident_mb
from tabmate.analysis.conventions import PROBE_ATTRIBUTES
from tabmate.recorder.late import OPENING_SECONDS
from tabmate.runtime.connection import connect
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate.stores.keys import Keys
from tabmate_probe.masking.spans import ADDRESS_DIGEST, VALUES_DIGEST, Masker, mask_event
from tests.support.browsing import EXTENSION, Tab, page
from tests.support.client import Client
from tests.support.recordings import labels, recorded
from tests.support.waiting import eventually

FLOOD_SPANS = 250_000  # sent as fast as they are taken
RATE, SECONDS = 12_000, 15  # the load among which the tester browses
WARM_UP_SPANS = 3600
PROBES_DELAY = 0.2  # for which the probe collects spans before it sends them
MIXES = {"all": math.inf, "small": 50}  # the recordings with at most this many spans
SPANS_PER_EXPORT = 512  # as the SDKs send them
EXPORTERS = 8
PATIENCE_SECONDS = 120
_PLACEHOLDER = b"\xfe" * 16
_URL_ATTRIBUTES, _URL_PLACEHOLDER = ("http.url", "http.target", "url.full", "url.path"), "?" + "~" * 8
_STATEMENT_ATTRIBUTES, _NAME_PLACEHOLDER = ("db.statement", "db.query.text"), "^" * 8
_TESTERS_FOLDER = "/tester/"
_PROTOBUF, _JSON = ({"Content-Type": f"application/{name}"} for name in ("x-protobuf", "json"))
_TRACERS = ("probe", "stock")
_QUERIES = 12
_SERVER = 2
_KEYS = Keys("bench")


@dataclass(frozen=True)
class Recording:
    encoded: bytes
    spans: int
    is_protobuf: bool = True

    def another_run(self) -> bytes:
        """With a trace id of its own, and a query string of its own on the address of its request."""
        name, trace_id = _new_name().encode(), uuid.uuid4()
        if self.is_protobuf:
            run = self.encoded.replace(_PLACEHOLDER, trace_id.bytes)
        else:
            run = self.encoded.replace(_PLACEHOLDER.hex().encode(), trace_id.hex.encode())
        run = run.replace(_URL_PLACEHOLDER.encode(), b"?v=%.6b" % name)
        return run.replace(_NAME_PLACEHOLDER.encode(), name)


@dataclass
class Outcome:
    traces: int = 0
    spans: int = 0
    refusals: int = 0
    seconds: float = 0
    """From the first export until the last trace was analysed."""
    finding_seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By tracer."""
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    worker_mb: list[float] = field(default_factory=list)
    """Once a second."""


def _new_name() -> str:
    return "".join(random.choices(string.ascii_lowercase, k=8))


def _documents() -> Iterator[tuple[Any, list[Any]]]:
    """Each recording as OTLP JSON, and its spans."""
    names = [(folder, label["file"]) for folder in ("main_stacks", "other_stacks") for label in labels(folder)]
    random.Random(1).shuffle(names)
    for folder, name in names:
        document = json.loads(recorded(folder, name))
        scopes = [scope for group in document["resourceSpans"] for scope in group["scopeSpans"]]
        yield document, [span for scope in scopes for span in scope["spans"]]


def load_recordings(*, varied: bool) -> list[Recording]:
    """As stock OpenTelemetry sends them."""
    recordings = []
    for document, spans in _documents():
        for span in spans:
            span["traceId"] = base64.b64encode(_PLACEHOLDER).decode()
            for name in ("spanId", "parentSpanId"):  # OTLP writes ids in hex, and protobuf reads them in base64
                span[name] = base64.b64encode(bytes.fromhex(span.get(name, ""))).decode()
            for attribute in span.get("attributes", []):
                if span["kind"] == _SERVER and attribute["key"] in _URL_ATTRIBUTES:
                    attribute["value"]["stringValue"] += _URL_PLACEHOLDER
                elif varied and attribute["key"] in _STATEMENT_ATTRIBUTES:
                    attribute["value"]["stringValue"] += f" AS {_NAME_PLACEHOLDER}"
        recordings.append(Recording(ParseDict(document, TracesData()).SerializeToString(), len(spans)))
    return recordings


def load_as_from_the_probe() -> list[Recording]:
    """The same recordings in JSON and masked by the probe's rules. Those of one service are marked as whole."""
    recordings, masker = [], Masker(PROBE_ATTRIBUTES, b"")
    for document, spans in _documents():
        groups = document["resourceSpans"]
        for group in groups:
            group["resource"] = {"attributes": _pairs(masker.resource(_values(group["resource"])))}
        is_whole = len({str(group["resource"]) for group in groups}) == 1
        for span in spans:
            span["name"], kept = masker.span(span["name"], _values(span))
            if span["kind"] == _SERVER and ADDRESS_DIGEST in kept:
                kept[VALUES_DIGEST] = _NAME_PLACEHOLDER
            if is_whole and not span.get("parentSpanId"):
                kept["tabmate.whole"] = len(spans)
            span["traceId"], span["attributes"] = _PLACEHOLDER.hex(), _pairs(kept)
            for event in span.get("events", []):
                event["attributes"] = _pairs(mask_event(_values(event)))
        recordings.append(Recording(json.dumps(groups, separators=(",", ":"))[1:-1].encode(), len(spans), False))
    return recordings


def _values(holder: Any) -> dict[str, Any]:
    return {pair["key"]: next(iter(pair["value"].values()), "") for pair in holder.get("attributes", [])}


def _pairs(values: Mapping[str, Any]) -> list[Any]:
    return [{"key": key, "value": {"stringValue": str(value)}} for key, value in values.items()]


def export_of(batch: Sequence[Recording]) -> tuple[bytes, Mapping[str, str]]:
    """A body and its headers."""
    runs = [recording.another_run() for recording in batch]
    return (b"".join(runs), _PROTOBUF) if batch[0].is_protobuf else (b'{"resourceSpans":[%b]}' % b",".join(runs), _JSON)


def batches(recordings: list[Recording]) -> Iterator[list[Recording]]:
    batch: list[Recording] = []
    for recording in itertools.cycle(recordings):
        batch.append(recording)
        if sum(one.spans for one in batch) >= SPANS_PER_EXPORT:
            yield batch
            batch = []


@dataclass(frozen=True)
class Run:
    client: Client
    redis: Redis
    processes: Mapping[str, psutil.Process]
    outcome: Outcome = field(default_factory=Outcome)

    async def measure(self, recordings: list[Recording], spans: int, rate: float) -> Outcome:
        """A tester browses beside a load that has a rate."""
        tabs = [await Tab.open(self.client, origin=EXTENSION)] if rate < math.inf else []
        await asyncio.sleep(OPENING_SECONDS if tabs else 0)
        cpu_before, began = cpu_seconds(self.processes), time.monotonic()
        async with running(self._keep_watching()):
            browsing = (self._browse(tab, began + spans / rate) for tab in tabs)
            await asyncio.gather(self.flood(recordings, spans, rate), *browsing)
            await self.all_analysed()
        self.outcome.seconds = time.monotonic() - began
        self.outcome.cpu_seconds = {name: now - cpu_before[name] for name, now in cpu_seconds(self.processes).items()}
        return self.outcome

    async def flood(self, recordings: list[Recording], spans: int, rate: float) -> None:
        """Each export keeps to its schedule for as long as one of the exporters is free."""
        began, free, outcome = time.monotonic(), asyncio.Semaphore(EXPORTERS), self.outcome
        async with asyncio.TaskGroup() as group:
            for batch in batches(recordings):
                if outcome.spans >= spans:
                    break
                await asyncio.sleep(began + outcome.spans / rate - time.monotonic())
                await free.acquire()
                group.create_task(self._export(*export_of(batch))).add_done_callback(lambda _: free.release())
                outcome.spans += sum(one.spans for one in batch)
                outcome.traces += len(batch)

    async def all_analysed(self) -> None:
        async def nothing_is_due() -> bool:
            return not await self.redis.exists(_KEYS.due_traces, _KEYS.exports("due"))  # as release 0.2.0 names it

        await eventually(nothing_is_due, PATIENCE_SECONDS)

    async def _export(self, body: object, headers: Mapping[str, str] | None = None) -> None:
        while True:
            response = await self.client.post("/v1/traces", body, headers)
            if response.status == 200:
                return
            if response.status not in (429, 503):
                raise SystemExit(f"An export got {response.status}: {response.content!r}")
            self.outcome.refusals += 1
            await asyncio.sleep(int(response.headers.get("retry-after", 1)))

    async def _browse(self, tab: Tab, until: float) -> None:
        """A tester's page makes one call after another, each with a problem of its own, and waits to hear of it.

        The probe and a stock SDK take turns to send them. The probe's delay counts, and the SDK's 5 s do not.
        """
        for tracer in itertools.cycle(_TRACERS):
            if time.monotonic() > until - 1 and tracer in self.outcome.finding_seconds:
                return
            tags = {"tabmate.whole": _QUERIES + 1} if tracer == "probe" else {}
            path = f"{_TESTERS_FOLDER}{_new_name()}/"
            trace, ended = page(path, queries=_QUERIES, **tags), time.monotonic()
            await tab.sight(path, "call")  # after a page load, news waits for the sidebar to load too
            await asyncio.sleep(ended + (PROBES_DELAY if tags else 0) - time.monotonic())
            await self._export(trace)
            while path not in await tab.send():
                if time.monotonic() > ended + PATIENCE_SECONDS:
                    raise SystemExit("A finding never reached the sidebar.")
                await asyncio.sleep(0.05)
            self.outcome.finding_seconds[tracer].append(time.monotonic() - ended)

    async def _keep_watching(self) -> None:
        while True:
            self.outcome.worker_mb.append(resident_mb(self.processes)["worker"])
            await asyncio.sleep(1)


async def measure(
    client: Client,
    redis_url: str,
    processes: Mapping[str, psutil.Process],
    recordings: list[Recording],
    spans: int,
    rate: float,
) -> Outcome:
    async with connect(Settings(redis_url=redis_url)) as redis:
        warm_up = Run(client, redis, processes)
        await warm_up.flood(recordings, WARM_UP_SPANS, RATE)
        await warm_up.all_analysed()
        outcome = await Run(client, redis, processes).measure(recordings, spans, rate)
    # In a long run the tester visits more routes than are kept.
    routes = (await client.get("/routes")).json["routes"]
    counted = sum(route["count"] for route in routes if _TESTERS_FOLDER not in route["route"])
    acknowledged = warm_up.outcome.traces + outcome.traces
    if counted != acknowledged:
        raise SystemExit(f"{acknowledged:,} traces were acknowledged, and {counted:,} were counted.")
    return outcome


def run(recordings: list[Recording], spans: int, rate: float = math.inf, python: str = sys.executable) -> Outcome:
    with rig(python, agent_name=_KEYS.prefix) as processes:
        worker = processes.serve("interactions")
        gateway = processes.gateway()
        processes.wait_for(worker, lambda: "Worker started" in worker.log.read_text())
        started = {"worker": worker, "gateway": gateway, "Redis": processes.redis}
        watched = {name: psutil.Process(process.pid) for name, process in started.items()}
        return asyncio.run(measure(gateway.client, processes.settings["redis_url"], watched, recordings, spans, rate))


def compare(title: str, recordings: list[Recording], spans: int, rate: float = math.inf) -> dict[str, Outcome]:
    """Each checkout's outcome, which is also printed."""
    print(f"{title}: {spans:,} spans, in traces of {statistics.mean(one.spans for one in recordings):.0f} on average")
    outcomes = {}
    for name, python in pythons().items():
        outcome = outcomes[name] = run(recordings, spans, rate, python)
        cpu = ", ".join(f"{process} {used / outcome.spans * 1e6:.0f}" for process, used in outcome.cpu_seconds.items())
        print(f"  {name}: {outcome.seconds:.1f} s, {outcome.refusals} refusals, each trace counted once")
        print(f"    µs of CPU a span: {cpu}. The worker's most MB: {max(outcome.worker_mb):.0f}", flush=True)
        for tracer, times in outcome.finding_seconds.items():
            print(
                f"    {len(times)} findings, {tracer}: median {statistics.median(times):.2f} s, most {max(times):.2f}"
            )
        if len(outcome.worker_mb) > 120:
            print("    the worker's MB, by the minute:", *(f"{mb:.0f}" for mb in outcome.worker_mb[::60]))
    return outcomes


def _row(measure: str, figures: Mapping[str, float], form: str, **target: Any) -> Row:
    return Row(measure, figures["today"], figures.get("beside"), form=form, **target)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exports", description=__doc__)
    parser.add_argument("--spans", type=int, default=FLOOD_SPANS, help="in each flood")
    parser.add_argument("--rate", type=int, default=RATE, help="spans a second, among which the tester browses")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="for which the tester browses")
    parser.add_argument("--mix", choices=MIXES, default="all")
    parser.add_argument("--varied", action="store_true", help="no two stock traces share a statement")
    options = parser.parse_args()

    stock, probes = (
        [one for one in recordings if one.spans <= MIXES[options.mix]]
        for recordings in (load_recordings(varied=options.varied), load_as_from_the_probe())
    )
    floods = compare("A flood of stock OTLP", stock, options.spans)
    probe_floods = compare("A flood as the probe sends it", probes, options.spans)
    steady = compare(f"{options.rate:,} spans a second", stock, round(options.rate * options.seconds), options.rate)

    speed, probes_speed = (
        {name: one.spans / one.seconds for name, one in outcomes.items()} for outcomes in (floods, probe_floods)
    )
    cpu = {name: one.cpu_seconds["worker"] / one.spans * 1e6 for name, one in floods.items()}
    waits = {tracer: {name: max(one.finding_seconds[tracer]) for name, one in steady.items()} for tracer in _TRACERS}
    record(
        _row("Spans that one worker analyses in a second", speed, "{:,.0f}", at_least=20_000, set_against=9_100),
        _row("The worker's CPU for one of those spans", cpu, "{:.0f} µs"),
        _row("Spans a second, as the probe sends them", probes_speed, "{:,.0f}"),
        _row("From a request's end to its finding, under load", waits["probe"], "{:.1f} s", at_most=1, set_against=2.7),
        _row("From a stock export to its finding, under load", waits["stock"], "{:.1f} s"),
    )


if __name__ == "__main__":
    main()
