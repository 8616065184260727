"""Run by pytest. With OWN_OTEL it sets up OpenTelemetry itself."""

import os

from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy import NullPool, text
from sqlalchemy.ext.asyncio import create_async_engine

if "OWN_OTEL" in os.environ:
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    own_exporter = InMemorySpanExporter()
    trace.set_tracer_provider(TracerProvider())
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(own_exporter))

engine = create_async_engine("sqlite+aiosqlite://", poolclass=NullPool)
app = FastAPI()


@app.get("/tables")
async def tables():
    async with engine.connect() as connection:
        for number in range(30):
            await connection.execute(text("SELECT name FROM sqlite_master WHERE rootpage = :n"), {"n": number})


def test_tables():
    assert TestClient(app).get("/tables").status_code == 200
    if "OWN_OTEL" in os.environ:
        assert not [span for span in own_exporter.get_finished_spans() if "db.system" in span.attributes]
        assert "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" not in os.environ
