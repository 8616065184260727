"""The app, under Flask-SQLAlchemy and under async FastAPI, and its tests: one for each page, with three rows."""

import inspect

import healthy
import loops
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from flask import Flask, jsonify
from flask_sqlalchemy import SQLAlchemy
from models import Base, Post, User, seed
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

PAGES = {
    name: page
    for module in (healthy, loops)
    for name, page in inspect.getmembers(module, inspect.isfunction)
    if page.__module__ == module.__name__ and not name.startswith("_")
}

app = Flask(__name__)
app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite://"
db = SQLAlchemy(app, metadata=Base.metadata)
for name, page in PAGES.items():
    app.add_url_rule(f"/{name}", name, lambda page=page: jsonify(page(db.session)))


class Draft(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    user_id = db.Column(db.ForeignKey("user.id"))
    user = db.relationship(User)


@app.get("/model_query")
def model_query():
    return jsonify([draft.user.name for draft in Draft.query.order_by(Draft.id).all()])  # model_query


with app.app_context():
    db.create_all()
    seed(db.session)
    db.session.add_all([Draft(user_id=1), Draft(user_id=2)])
    db.session.commit()

api = FastAPI()
engine = create_async_engine("sqlite+aiosqlite://")


@api.post("/seed")
async def fill():
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    async with AsyncSession(engine) as session:
        await session.run_sync(seed)


@api.get("/awaited")
async def awaited():
    async with AsyncSession(engine) as session:
        posts = (await session.scalars(select(Post))).all()  # awaited
        return await session.run_sync(lambda _: [post.user.name for post in posts])


@api.get("/awaited_get")
async def awaited_get():
    async with AsyncSession(engine) as session:
        posts = (await session.scalars(select(Post))).all()
        return [(await session.get(User, post.user_id)).name for post in posts]  # awaited_get


@api.post("/close")
async def close():
    await engine.dispose()


@pytest.mark.parametrize("page", [*PAGES, "model_query"])
def test_page(page):
    assert app.test_client().get(f"/{page}").json


def test_async_pages():
    with TestClient(api) as client:
        client.post("/seed")
        assert client.get("/awaited").json() == client.get("/awaited_get").json()
        client.post("/close")
