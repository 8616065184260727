"""FastAPI and SQLAlchemy on SQLite in memory. It is called through ASGI, with no server."""

import asyncio

import fastapi
import sqlalchemy
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship
from turns import take_turns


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


app = fastapi.FastAPI()
options = {"poolclass": sqlalchemy.StaticPool, "connect_args": {"check_same_thread": False}}
engine = sqlalchemy.create_engine("sqlite://", **options)


@app.get("/orders/{count}")
def orders(count: int) -> list[int]:
    """One query for the orders, and one for each order's lines."""
    with Session(engine) as session:
        return [len(order.lines) for order in session.scalars(sqlalchemy.select(Order).limit(count))]


async def get(page):
    async def receive():
        return {"type": "http.request"}

    async def send(message):
        assert message.get("status", 200) == 200

    scope = {"type": "http", "method": "GET", "path": page, "query_string": b"", "headers": [(b"host", b"localhost")]}
    await app(scope, receive, send)


Base.metadata.create_all(engine)
with Session(engine) as seeding, seeding.begin():
    seeding.add_all(Order(lines=[Line(), Line(), Line()]) for _ in range(50))
with asyncio.Runner() as runner:
    take_turns(lambda page: runner.get_loop().run_until_complete(get(page)))
