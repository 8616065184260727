"""The shop's pages. They know nothing of Tabmate, or of tracing."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.request import ProxyHandler, build_opener

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.templating import Jinja2Templates
from sqlalchemy import func, select
from sqlalchemy.orm import Session, aliased

from examples.shop.carriers import CARRIERS
from examples.shop.database import Coffee, Invoice, Line, Order

ORDERS_PER_PAGE = 48
BAGS_LEFT = {lot: lot * 37 % 90 for lot in range(1, 41)}

router = APIRouter(default_response_class=HTMLResponse)
templates = Jinja2Templates(Path(__file__).parent / "templates")


def _session(request: Request) -> Iterator[Session]:
    with Session(request.app.state.engine) as session:
        yield session


Database = Annotated[Session, Depends(_session)]


@router.get("/")
def coffees(request: Request, database: Database) -> HTMLResponse:
    """Healthy."""
    return _page(request, "coffees.html", coffees=database.scalars(select(Coffee)).all())


@router.get("/orders")
def orders(request: Request, database: Database) -> HTMLResponse:
    """An N+1: the template reads each order's lines, and each read is a query."""
    latest = select(Order).order_by(Order.id.desc()).limit(ORDERS_PER_PAGE)
    return _page(request, "orders.html", orders=database.scalars(latest).all())


@router.get("/report")
def report(request: Request, database: Database) -> HTMLResponse:
    """A slow query: every line is joined to every other line of its order."""
    one, other = aliased(Line, name="one"), aliased(Line, name="other")
    pairs = database.execute(
        select(one.coffee_id, other.coffee_id, func.count().label("orders"))
        .join(other, (one.order_id == other.order_id) & (one.coffee_id < other.coffee_id))
        .group_by(one.coffee_id, other.coffee_id)
        .order_by(func.count().desc())
        .limit(10)
    ).all()
    names = {coffee.id: coffee.name for coffee in database.scalars(select(Coffee))}
    return _page(request, "report.html", pairs=pairs, names=names)


@router.get("/forecast")
def forecast(request: Request, database: Database) -> HTMLResponse:
    """A slow function, which no span covers."""
    sold = database.execute(select(Line.coffee_id, Line.bags).order_by(Line.id.desc()).limit(2500)).all()
    needs = {
        coffee.name: simulate_demand([bags for coffee_id, bags in sold if coffee_id == coffee.id])
        for coffee in database.scalars(select(Coffee))
    }
    return _page(request, "forecast.html", needs=needs)


def simulate_demand(sales: list[int]) -> int:
    months = [sum(random.choice(sales) for _ in sales) for _ in range(1000)]
    return sorted(months)[950]


@router.get("/shipping")
def shipping(request: Request) -> HTMLResponse:
    """Serial calls: each carrier is asked only once the one before has answered."""
    direct = build_opener(ProxyHandler({}))
    quotes = []
    for carrier in CARRIERS:
        with direct.open(f"{request.app.state.carriers_url}/{carrier}/quote", timeout=10) as response:
            quotes.append(json.load(response))
    return _page(request, "shipping.html", quotes=quotes)


@router.get("/invoices")
def invoices(request: Request, database: Database) -> HTMLResponse:
    """Fails, because the table is missing."""
    return HTMLResponse(f"{len(database.scalars(select(Invoice)).all())} invoices")


@router.get("/stock")
def stock(request: Request, database: Database) -> HTMLResponse:
    """Quick on the server. Its three faults are in `static/stock.js`."""
    coffees = database.scalars(select(Coffee)).all()
    return _page(request, "stock.html", lots={lot: coffees[lot % len(coffees)] for lot in BAGS_LEFT})


@router.get("/api/lots", response_class=JSONResponse)
def all_lots() -> dict[int, int]:
    return BAGS_LEFT


@router.get("/api/lots/{lot}", response_class=JSONResponse)
def one_lot(lot: int) -> int:
    return BAGS_LEFT.get(lot, 0)


@router.get("/returns")
def return_form(request: Request) -> HTMLResponse:
    """The form that the copilot's own tool fills."""
    return _page(request, "returns.html")


@router.post("/returns")
def accept_return(request: Request, order: Annotated[int, Form()], reason: Annotated[str, Form()]) -> HTMLResponse:
    return _page(request, "returns.html", order=order, reason=reason)


def database_failed(request: Request, error: Exception) -> HTMLResponse:
    return _page(request, "failed.html", status=500)


def _page(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    return templates.TemplateResponse(request, template, values, status)
