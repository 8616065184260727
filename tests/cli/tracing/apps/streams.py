"""Responses that are made while they are sent, in Django and Flask, and slow ones that only look like streams."""

import asyncio
import sqlite3
import time

import django
import flask
from django.conf import settings
from django.http import HttpResponse, StreamingHttpResponse
from django.test import AsyncClient, Client
from django.urls import path

database = sqlite3.connect(":memory:", check_same_thread=False)
CSV = "".join(f"{n}\n" for n in range(20)).encode()


def rows():
    for n in range(20):
        yield f"{database.execute('SELECT ? AS n', [n]).fetchone()[0]}\n"


async def async_rows():
    for row in rows():
        yield row


def broken():
    yield "id\n"
    raise KeyError("price")


def slow():
    time.sleep(0.4)
    return "data: 1\n\n"


def streamed(body):
    return lambda request: StreamingHttpResponse(body(), content_type="text/csv")


urlpatterns = [
    path("django/export", streamed(rows)),
    path("django/async", streamed(async_rows)),
    path("django/unread", streamed(rows)),
    path("django/broken", streamed(broken)),
    path("django/stream", lambda request: HttpResponse(slow())),
]
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="test")
django.setup()

app = flask.Flask(__name__)
app.add_url_rule("/flask/export", "export", lambda: flask.Response(rows(), mimetype="text/csv"))
app.add_url_rule("/flask/context", "context", lambda: flask.Response(flask.stream_with_context(rows())))
app.add_url_rule("/flask/prices", "prices", lambda: flask.Response(slow(), mimetype="text/event-stream"))


async def read_async():
    response = await AsyncClient().get("/django/async")
    return b"".join([piece async for piece in response.streaming_content])


assert Client().get("/django/export").getvalue() == asyncio.run(read_async()) == CSV
assert app.test_client().get("/flask/export").data == app.test_client().get("/flask/context").data == CSV
unread = Client().get("/django/unread")
Client().get("/django/stream")
app.test_client().get("/flask/prices")
try:
    Client().get("/django/broken").getvalue()
except KeyError:
    pass
else:
    raise AssertionError("The body's exception must reach its reader.")
