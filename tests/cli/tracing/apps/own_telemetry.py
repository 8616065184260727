"""Instruments its own apps, in each framework's way: /health is excluded, and /dropped is not sampled.

It prints what its own exporter got, which must be the same traced and untraced.
"""

import os
import sqlite3
import urllib.request
from contextlib import closing

import django.test
import fastapi
import flask
from django.conf import settings
from django.http import HttpResponse
from django.urls import path
from fastapi.testclient import TestClient
from opentelemetry import trace
from opentelemetry.instrumentation.django import DjangoInstrumentor
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.instrumentation.flask import FlaskInstrumentor
from opentelemetry.instrumentation.urllib import URLLibInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.opentelemetry import OpenTelemetryMiddleware
from starlette.responses import Response
from starlette.routing import Route


class Sampler(sampling.Sampler):
    def should_sample(self, parent_context, trace_id, name, kind=None, attributes=None, *args, **kwargs):
        sampler = sampling.ALWAYS_OFF if "dropped" in str(attributes) else sampling.ALWAYS_ON
        return sampler.should_sample(parent_context, trace_id, name, kind, attributes)

    def get_description(self):
        return "all but /dropped"


class Exporter(InMemorySpanExporter):
    def export(self, spans):
        urllib.request.urlopen(f"{os.environ['VENDOR']}/v1/traces", b"{}").close()
        return super().export(spans)


exporter = Exporter()
provider = TracerProvider(sampling.ParentBased(Sampler()), Resource({"service.name": "named-in-code"}))
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
URLLibInstrumentor().instrument(excluded_urls="private")


def work(page: str):
    trace.get_current_span().set_attribute("page", page)
    with trace.get_tracer("app").start_as_current_span("work"), closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"SELECT {page} FROM (SELECT 1 AS {page})")
    if page == "kept":
        for address in ("private", "public"):
            request = urllib.request.Request(f"{os.environ['VENDOR']}/{address}", b"{}")
            urllib.request.urlopen(request).close()
            print(request.get_header("Traceparent", "").count(f"{trace.get_current_span().context.trace_id:032x}"))
    if page == "broken":
        raise KeyError(page)
    return page


flask_app = flask.Flask(__name__)
flask_app.get("/flask/<page>")(work)
FlaskInstrumentor.instrument_app(flask_app, excluded_urls="health")

fastapi_app = fastapi.FastAPI()
fastapi_app.get("/fastapi/{page}")(work)
FastAPIInstrumentor.instrument_app(fastapi_app, excluded_urls="health", exclude_spans=["send"])

native_app = fastapi.FastAPI(telemetry={"exclude": lambda scope: "health" in scope["path"]})
native_app.get("/native/{page}")(work)

starlette_app = Starlette(
    routes=[Route("/starlette/{page}", lambda request: Response(work(request.path_params["page"])))],
    middleware=[Middleware(OpenTelemetryMiddleware, excluded_urls="health")],
)

urlpatterns = [path("django/<page>", lambda _, page: HttpResponse(work(page)))]
settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="for tests", ALLOWED_HOSTS=["*"])
DjangoInstrumentor().instrument(excluded_urls="health")

clients = {
    "flask": flask_app.test_client(),
    "fastapi": TestClient(fastapi_app, raise_server_exceptions=False),
    "native": TestClient(native_app, raise_server_exceptions=False),
    "starlette": TestClient(starlette_app, raise_server_exceptions=False),
    "django": django.test.Client(raise_request_exception=False),
}
for framework, client in clients.items():
    for page in ("kept", "dropped", "health", "broken"):
        print(client.get(f"/{framework}/{page}").status_code)

names = {span.context.span_id: span.name for span in exporter.get_finished_spans()}
for span in exporter.get_finished_spans():
    parent = span.parent and names[span.parent.span_id]
    events = [(event.name, *event.attributes) for event in span.events]
    print(span.name, span.kind, parent, span.status.status_code, dict(span.attributes), events)
print(sorted(name for name in os.environ if name.startswith("OTEL_")))
