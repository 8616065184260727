"""Exported spans at a steady rate through one worker, and how soon a tester among them hears of a new problem."""

import argparse
import asyncio
import base64
import itertools
import json
import math
import random
import statistics
import string
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import psutil
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from redis.asyncio import Redis

from benchmarks.rig import rig
from benchmarks.waves import cpu_seconds, resident_mb
from tabmate.runtime.connection import connect
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate.stores.exports import Exports
from tabmate.stores.keys import Keys
from tests.support.browsing import EXTENSION, Tab, analysed, page
from tests.support.client import Client
from tests.support.recordings import labels, recorded

RATE, FINDING_SECONDS = 12_000, 3
SECONDS, WARM_UP_SECONDS = 10, 0.3
MIXES = {"all": math.inf, "small": 50}  # the recordings with at most this many spans
SPANS_PER_EXPORT = 512  # as the SDKs send them
EXPORTERS = 8
PATIENCE_SECONDS = 120
_PLACEHOLDER = b"\xfe" * 16
_URL_ATTRIBUTES, _URL_PLACEHOLDER = ("http.url", "http.target", "url.full", "url.path"), "?" + "~" * 8
_STATEMENT_ATTRIBUTES, _NAME_PLACEHOLDER = ("db.statement", "db.query.text"), "^" * 8
_TESTERS_FOLDER = "/tester/"
_PROTOBUF = {"Content-Type": "application/x-protobuf"}
_SERVER = 2
_KEYS = Keys("bench")


@dataclass(frozen=True)
class Recording:
    protobuf: bytes
    spans: int

    def another_run(self) -> bytes:
        """With a trace id of its own, and a query string of its own on the address of its request."""
        name = _new_name().encode()
        run = self.protobuf.replace(_PLACEHOLDER, uuid.uuid4().bytes)
        run = run.replace(_URL_PLACEHOLDER.encode(), b"?v=%.6b" % name)
        return run.replace(_NAME_PLACEHOLDER.encode(), name)


@dataclass
class Outcome:
    traces: int = 0
    spans: int = 0
    refusals: int = 0
    seconds: float = 0
    """From the first export until the last trace was analysed, less the wait for its late spans."""
    longest_lag: float = 0
    finding_seconds: list[float] = field(default_factory=list)
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    worker_mb: list[float] = field(default_factory=list)
    """Once a second."""


def _new_name() -> str:
    return "".join(random.choices(string.ascii_lowercase, k=8))


def load_recordings(*, varied: bool) -> list[Recording]:
    recordings = []
    for folder in ("main_stacks", "other_stacks"):
        for label in labels(folder):
            document = json.loads(recorded(folder, label["file"]))
            scopes = [scope for group in document["resourceSpans"] for scope in group["scopeSpans"]]
            spans = [span for scope in scopes for span in scope["spans"]]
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
    random.Random(1).shuffle(recordings)
    return recordings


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

    async def measure(self, recordings: list[Recording], rate: int, seconds: float) -> Outcome:
        tab = await Tab.open(self.client, origin=EXTENSION)
        cpu_before, began = cpu_seconds(self.processes), time.monotonic()
        async with running(self._keep_watching()):
            await asyncio.gather(self.flood(recordings, rate, seconds), self._browse(tab, began + seconds))
            await self.all_analysed()
        self.outcome.seconds = time.monotonic() - began - 1.5
        self.outcome.cpu_seconds = {name: now - cpu_before[name] for name, now in cpu_seconds(self.processes).items()}
        return self.outcome

    async def flood(self, recordings: list[Recording], rate: int, seconds: float) -> None:
        """Each export keeps to its schedule for as long as one of the exporters is free."""
        began, free, spans = time.monotonic(), asyncio.Semaphore(EXPORTERS), 0
        async with asyncio.TaskGroup() as group:
            for batch in batches(recordings):
                if spans >= rate * seconds:
                    break
                await asyncio.sleep(began + spans / rate - time.monotonic())
                await free.acquire()
                body = b"".join(one.another_run() for one in batch)
                group.create_task(self._export(body, _PROTOBUF)).add_done_callback(lambda _: free.release())
                spans += sum(one.spans for one in batch)
                self.outcome.traces += len(batch)
        self.outcome.spans = spans

    async def all_analysed(self) -> None:
        await analysed(self.redis, _KEYS, PATIENCE_SECONDS)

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
        """A tester opens one page after another, each with a problem of its own, and waits to hear of it."""
        while True:
            path = f"{_TESTERS_FOLDER}{_new_name()}/"
            trace = page(path, queries=12)
            await tab.sight(path)
            exported = time.monotonic()
            await self._export(trace)
            while path not in await tab.send():
                if time.monotonic() > exported + PATIENCE_SECONDS:
                    raise SystemExit("A finding never reached the sidebar.")
                await asyncio.sleep(0.05)
            self.outcome.finding_seconds.append(time.monotonic() - exported)
            if time.monotonic() + 1.5 > until:
                return

    async def _keep_watching(self) -> None:
        while True:
            lag = await Exports(self.redis, _KEYS).lag_seconds()
            self.outcome.longest_lag = max(self.outcome.longest_lag, lag)
            self.outcome.worker_mb.append(resident_mb(self.processes)["worker"])
            await asyncio.sleep(1)


async def measure(
    client: Client,
    redis_url: str,
    processes: Mapping[str, psutil.Process],
    recordings: list[Recording],
    rate: int,
    seconds: float,
) -> Outcome:
    async with connect(Settings(redis_url=redis_url)) as redis:
        warm_up = Run(client, redis, processes)
        await warm_up.flood(recordings, rate, WARM_UP_SECONDS)
        await warm_up.all_analysed()
        outcome = await Run(client, redis, processes).measure(recordings, rate, seconds)
    # In a long run the tester visits more routes than are kept.
    routes = (await client.get("/routes")).json["routes"]
    counted = sum(route["count"] for route in routes if _TESTERS_FOLDER not in route["route"])
    acknowledged = warm_up.outcome.traces + outcome.traces
    if counted != acknowledged:
        raise SystemExit(f"{acknowledged:,} traces were acknowledged, and {counted:,} were counted.")
    return outcome


def run(recordings: list[Recording], rate: int, seconds: float) -> Outcome:
    with rig(agent_name=_KEYS.prefix) as processes:
        worker = processes.serve("interactions")
        gateway = processes.gateway()
        processes.wait_for(worker, lambda: "Worker started" in worker.log.read_text())
        started = {"worker": worker, "gateway": gateway, "Redis": processes.redis}
        watched = {name: psutil.Process(process.pid) for name, process in started.items()}
        return asyncio.run(measure(gateway.client, processes.settings["redis_url"], watched, recordings, rate, seconds))


def show(outcome: Outcome) -> None:
    cpu_ms = "".join(f"{seconds / outcome.spans * 1e6:9.1f}" for seconds in outcome.cpu_seconds.values())
    findings = f"{statistics.median(outcome.finding_seconds):8.1f}{max(outcome.finding_seconds):7.1f}"
    print(
        f"{outcome.spans / outcome.seconds:10,.0f}{cpu_ms}{outcome.longest_lag:7.1f}{outcome.refusals:9}{findings}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exports", description=__doc__)
    parser.add_argument("--rate", type=int, default=RATE, help="spans a second")
    parser.add_argument("--seconds", type=float, default=SECONDS)
    parser.add_argument("--mix", choices=MIXES, help="only this one")
    parser.add_argument("--varied", action="store_true", help="no two traces share a statement, which fills each cache")
    options = parser.parse_args()

    everything = load_recordings(varied=options.varied)
    for mix in [options.mix] if options.mix else MIXES:
        recordings = [one for one in everything if one.spans <= MIXES[mix]]
        mean = statistics.mean(one.spans for one in recordings)
        print(f"{len(recordings)} recordings of {mean:.0f} spans on average, offered at {options.rate:,} a second")
        print("   spans a  CPU ms for 1,000 spans     most             finding, s")
        print("    second   worker  gateway    Redis  lag s  refused  median   most")
        outcome = run(recordings, options.rate, options.seconds)
        show(outcome)
        is_met = not outcome.refusals and max(outcome.finding_seconds) <= FINDING_SECONDS
        print(f"  each of {outcome.traces:,} traces was counted once")
        print(f"  none refused, and each finding within {FINDING_SECONDS} s: {'yes' if is_met else 'NO'}")
        if len(outcome.worker_mb) > 120:
            print("  the worker's MB, by the minute:", *(f"{mb:.0f}" for mb in outcome.worker_mb[::60]))
        print()


if __name__ == "__main__":
    main()
