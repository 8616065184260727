"""An app that runs OpenTelemetry itself and adds the probe. It plays each scene as a request, and prints the spans.

A comment that names a scene marks the line that the probe must find.
"""

import asyncio
import json
import os
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from unittest import mock

import anyio
import jinja2
import uvloop
from opentelemetry import trace
from opentelemetry.instrumentation.sqlalchemy import SQLAlchemyInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from sqlalchemy import text
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.middleware.exceptions import ExceptionMiddleware

import tabmate_probe
from tabmate_probe.activities import current_activity

exporter = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
tabmate_probe.install()
tracer = trace.get_tracer("scenes")

library = {"tracer": tracer, "trace": trace, "time": time}
LIBRARY = """
def query(seconds=0):
    with tracer.start_as_current_span("query", kind=trace.SpanKind.CLIENT):
        time.sleep(seconds)

async def fetch():
    query()

def serve(view):
    with tracer.start_as_current_span(view.__name__, kind=trace.SpanKind.SERVER):
        view()

async def serve_async(view):
    with tracer.start_as_current_span(view.__name__, kind=trace.SpanKind.SERVER):
        await view()

def library_view():
    query()

async def library_app(scope, receive, send):
    query()
"""
exec(compile(LIBRARY, "/venv/site-packages/library.py", "exec"), library)
query = library["query"]


class Order:
    def total(self):
        return [query() for _ in range(2)]  # method


def method():
    Order().total()


def template():
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    jinja2.Environment(loader=loader).get_template("orders.html").render(orders=[{"lines": query}])


def error():
    password = "hunter" + "2"
    json.loads(password)  # error


def crunch():
    sum(range(8_000_000))  # crunch


def crunch_until_sampled(activity):
    deadline = time.monotonic() + 10
    while "crunch" not in activity.span.attributes.get("tabmate.own_time", "") and time.monotonic() < deadline:
        crunch()


def busy():
    crunch_until_sampled(current_activity())


def covered():
    query(0.2)


def pooled():
    with ThreadPoolExecutor() as pool:
        pool.submit(crunch_until_sampled, current_activity()).result()


async def in_anyio_thread():
    await anyio.to_thread.run_sync(busy)


async def in_child_task():
    async def child():
        busy()

    await asyncio.create_task(child())


async def waiting():
    await asyncio.sleep(0.3)  # waiting


async def waiting_too():
    await asyncio.sleep(0.3)  # waiting_too


async def gathered():
    await asyncio.gather(library["fetch"](), library["fetch"]())  # gathered


async def threaded():
    await asyncio.to_thread(query)  # threaded


async def not_yet_awaited():
    done = asyncio.get_running_loop().run_in_executor(None, copy_context().run, query)  # not_yet_awaited
    library["query"](0.1)
    await done


async def greenlet():
    engine = create_async_engine("sqlite+aiosqlite://")
    SQLAlchemyInstrumentor().instrument(engine=engine.sync_engine, skip_dep_check=True)
    async with engine.connect() as connection:
        await connection.execute(text("SELECT 1"))  # greenlet
    await engine.dispose()


async def middleware():
    await ExceptionMiddleware(library["library_app"])({"type": "lifespan"}, None, None)


def with_sleep_replaced():
    with mock.patch("time.sleep") as sleep:
        busy()
    sleep.assert_not_called()


def forked():
    busy()


def with_broken_probe():
    current_activity().outside = None
    query()


async def play_async():
    serve = library["serve_async"]
    await asyncio.gather(serve(waiting), serve(waiting_too))
    for view in (in_anyio_thread, in_child_task, gathered, threaded, not_yet_awaited, greenlet, middleware):
        await serve(view)


def print_spans():
    for span in exporter.get_finished_spans():
        print(span.to_json(indent=None), flush=True)
    exporter.clear()


for view in (method, template, library["library_view"], busy, covered, pooled):
    library["serve"](view)
for view in (with_sleep_replaced, with_broken_probe):
    library["serve"](view)
with suppress(ValueError):
    library["serve"](error)
uvloop.run(play_async())
print_spans()
warnings.simplefilter("ignore")  # of forking with threads, as gunicorn does
if os.fork():
    sys.exit(os.wait()[1])
library["serve"](forked)
print_spans()
