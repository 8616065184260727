"""The app of the probe's benchmark: FastAPI and SQLAlchemy on SQLite in memory, where a query costs the least.

It reads `PAGE COUNT` from standard input, makes those requests of itself, and prints the CPU time that they took.
"""

import asyncio
import sys
import time

import fastapi
import sqlalchemy
from opentelemetry import trace
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Line(Base):
    __tablename__ = "lines"

    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int] = mapped_column(sqlalchemy.ForeignKey("orders.id"), index=True)


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    lines: Mapped[list[Line]] = relationship()


def instrument(with_probe: bool) -> None:
    """The instrumentors that `opentelemetry-instrument` would start for this app, and the stock exporter."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
    from opentelemetry.instrumentation.sqlalchemy import SQLAlchemyInstrumentor
    from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=65_536))
    trace.set_tracer_provider(provider)
    for instrumentor in (FastAPIInstrumentor, SQLAlchemyInstrumentor, SQLite3Instrumentor):
        instrumentor().instrument()
    if with_probe:
        import tabmate_probe

        tabmate_probe.install()


def create_app() -> fastapi.FastAPI:
    options = {"poolclass": sqlalchemy.StaticPool, "connect_args": {"check_same_thread": False}}
    engine = sqlalchemy.create_engine("sqlite://", **options)
    Base.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        session.add_all(Order(lines=[Line(), Line(), Line()]) for _ in range(50))
    app = fastapi.FastAPI()

    @app.get("/orders")
    def orders(count: int) -> list[int]:
        with Session(engine) as session:
            return [len(order.lines) for order in session.scalars(sqlalchemy.select(Order).limit(count))]

    @app.get("/compute")
    def compute() -> int:
        return sum(number * number for number in range(500_000))

    return app


async def get(app: fastapi.FastAPI, page: str) -> None:
    """Straight through ASGI, since a server's or a client's CPU time would make the probe's share look smaller."""
    path, _, query = page.partition("?")
    scope = {"type": "http", "method": "GET", "path": path, "query_string": query.encode(), "headers": []}

    async def receive() -> dict[str, object]:
        return {"type": "http.request"}

    async def send(message: dict[str, object]) -> None:
        assert message.get("status", 200) == 200

    await app(scope, receive, send)


async def serve() -> None:
    app = create_app()
    for line in sys.stdin:
        page, count = line.split()
        started = time.process_time()
        for _ in range(int(count)):
            await get(app, page)
        if sys.argv[1] == "untouched":
            await asyncio.sleep(0.5)  # Tabmate's sender is out of the app's reach, and sends after 200 ms
        else:
            trace.get_tracer_provider().force_flush()
        print(time.process_time() - started, flush=True)


if __name__ == "__main__":
    if sys.argv[1] != "untouched":
        instrument(with_probe=sys.argv[1] == "probe")
    asyncio.run(serve())
