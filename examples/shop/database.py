"""The shop's tables, and a few years of made-up trade to fill them."""

import random
import sqlite3
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from sqlalchemy import Engine, ForeignKey, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

_ROUND_TRIP_SECONDS = 0.015
_COFFEES = [
    ("Yirgacheffe", "Ethiopia", "Jasmine, lemon, black tea", 2400),
    ("Huila", "Colombia", "Red apple, caramel", 1900),
    ("Nyeri", "Kenya", "Blackcurrant, grapefruit", 2600),
    ("Antigua", "Guatemala", "Cocoa, orange peel", 2000),
    ("Cerrado", "Brazil", "Hazelnut, milk chocolate", 1500),
    ("Gayo", "Indonesia", "Cedar, dark sugar", 1800),
    ("Tarrazú", "Costa Rica", "Honey, apricot", 2200),
    ("Kayanza", "Burundi", "Plum, hibiscus", 2300),
    ("Cajamarca", "Peru", "Toffee, almond", 1700),
]
_CAFES = ["Harbour Café", "The Daily Grind", "Platform Nine", "Corner Cup", "Early Bird", "North Light", "Slow Sunday"]


class Base(DeclarativeBase):
    pass


class Coffee(Base):
    __tablename__ = "coffees"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    origin: Mapped[str]
    notes: Mapped[str]
    cents: Mapped[int]


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str]
    placed: Mapped[date]
    # Loaded on first use, as relationships are unless a query says otherwise.
    lines: Mapped[list["Line"]] = relationship(order_by="Line.bags")


class Line(Base):
    __tablename__ = "lines"

    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"), index=True, deferred=True)
    coffee_id: Mapped[int] = mapped_column(ForeignKey("coffees.id"), deferred=True)
    bags: Mapped[int]


class Invoice(Base):
    """Its table is never created, as after a migration that nobody ran."""

    __tablename__ = "invoices"

    id: Mapped[int] = mapped_column(primary_key=True)
    cents: Mapped[int]


def create_database(file: Path, orders: int = 100_000) -> Engine:
    # The address names the database in spans, and `creator` says where it really lies.
    engine = create_engine("sqlite:///shop", creator=lambda: _connect(file))
    Base.metadata.create_all(engine, [Base.metadata.tables[name] for name in ("coffees", "orders", "lines")])
    chance, today = random.Random(0), date.today()  # noqa: DTZ011 - the shop's own day
    placed = ((chance.choice(_CAFES), str(today - timedelta(days=age // 20))) for age in reversed(range(orders)))
    lines = (
        (order, coffee, chance.randint(1, 12))
        for order in range(1, orders + 1)
        for coffee in {1 + int(len(_COFFEES) * chance.random() ** 1.5) for _ in range(chance.randint(2, 7))}
    )
    with closing(sqlite3.connect(file)) as database, database:
        database.executemany("INSERT INTO coffees (name, origin, notes, cents) VALUES (?, ?, ?, ?)", _COFFEES)
        database.executemany("INSERT INTO orders (customer, placed) VALUES (?, ?)", placed)
        database.executemany("INSERT INTO lines (order_id, coffee_id, bags) VALUES (?, ?, ?)", lines)
    return engine


def _connect(file: Path) -> sqlite3.Connection:
    """Each statement waits as for a database across a network, so an N+1 costs the same on any machine."""
    connection = sqlite3.connect(file, check_same_thread=False)
    connection.set_trace_callback(lambda _statement: time.sleep(_ROUND_TRIP_SECONDS))
    return connection
