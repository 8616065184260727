"""Traces for these tests, each through the real analysis."""

import json
import uuid
from importlib.resources import files

import pytest

from tabmate.analysis.examining import analyze
from tabmate.markdown import news
from tabmate.recorder import Recorder, TraceBatch
from tabmate.stores.sessions import Sessions
from tabmate.stores.traces.entries import AnalysedTrace, StoredTrace, TraceEntry, pack_report

BASE_URL = "http://localhost:8000/"
MARKUP = "<img src=x onerror=alert(1)> ![a](http://localhost/b) </script> **c** | `d` ``` &amp; @startuml"


def span(number, parent, name, start_ms, ms, *, service="shop", trace="a1", **tags):
    """In Zipkin's format, which is the shortest to write."""
    return {
        "traceId": trace.rjust(16, "0"),
        "id": f"{number:016x}",
        **({"parentId": f"{parent:016x}"} if parent else {}),
        "name": name,
        "timestamp": 1_700_000_000_000_000 + round(start_ms * 1000),
        "duration": round(ms * 1000),
        "localEndpoint": {"serviceName": service},
        "tags": {key.replace("_", "."): value for key, value in tags.items()},
    }


def report(spans):
    [trace] = analyze(json.dumps(spans).encode()).traces
    return trace


def example(name):
    """One of those recorded from the shop."""
    [trace] = analyze((files("tabmate_gateway") / "console" / "examples" / f"{name}.json").read_bytes()).traces
    return trace


def stored(trace, token="token"):
    return StoredTrace(token, trace.trace_id, trace)


def news_of(trace, base_url=BASE_URL):
    """What the sidebar would say of all its findings."""
    return news.found([news.Mention(stored(trace), finding) for finding in trace.findings], base_url)


def analysed(report, origin="upload", address="", status=0):
    summary, packed = pack_report(report)
    return AnalysedTrace(TraceEntry.of(summary, report.trace_id, origin, address, status), summary, None, packed)


def orders(*, runs=48, each_ms=29.25, rest_ms=396, trace="a1", name="GET /orders"):
    """1.8 s, of which 1,404 ms go to one query in a loop."""
    loop = "SELECT * FROM order_lines WHERE order_id = {}"
    return report(
        [
            span(1, None, name, 0, runs * each_ms + rest_ms, trace=trace),
            span(2, 1, "SELECT", 1, 40, trace=trace, db_statement="SELECT id FROM orders"),
            *(
                span(3 + run, 1, "SELECT", 50 + run * each_ms, each_ms, trace=trace, db_statement=loop.format(run))
                for run in range(runs)
            ),
        ]
    )


def full_of(text):
    """A slow, failing request in which every text that an application chooses is this one."""
    return report(
        [
            span(1, None, text, 0, 3000, service=text),
            span(2, 1, text, 1, 1500, service=text, db_statement=f"SELECT {text}", db_name=text),
            span(3, 1, f"{text} again", 1600, 1200, service=f"{text} too", error=text, http_route=text),
        ]
    )


@pytest.fixture
def keep(redis, keys):
    """`await keep(session, *reports)` gives a session these traces, oldest first, and returns the last one's page."""

    async def save(session, *reports):
        batch = TraceBatch.uploaded(
            list(map(analysed, reports)), await Sessions(redis, keys).find(session), uuid.uuid4().hex
        )
        recorded = await Recorder(redis, keys).record(batch)
        return f"/waterfalls/{recorded.stored[-1].token}"

    return save
