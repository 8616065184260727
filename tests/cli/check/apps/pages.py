"""A Django app in one file, with its tests. Each page is a way in which a fault might slip past the check."""

import os
import time
from contextlib import suppress
from urllib.request import urlopen

import django
from django.conf import settings
from django.db import OperationalError, connection
from django.http import HttpResponse, StreamingHttpResponse
from django.test import LiveServerTestCase, SimpleTestCase
from django.urls import path
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling

trace.set_tracer_provider(TracerProvider(sampling.ALWAYS_OFF))
if not settings.configured:
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], STATIC_URL="/s/", DATABASES={"default": database})
    django.setup()


def ask(statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return str(cursor.fetchall())


def timeout(request):
    raise TimeoutError("timed out")


def retries(request):
    for _ in range(2):
        with suppress(OperationalError):
            ask("SELECT * FROM missing")
        time.sleep(0.2)
    ask("SELECT * FROM missing")


def swallowed(request):
    return HttpResponse(status=500)


def maintenance(request):
    return HttpResponse(status=503)


def export(request):
    rows = (ask("SELECT name FROM sqlite_master WHERE rootpage = %s", row) for row in range(12))
    return StreamingHttpResponse(rows, content_type="text/csv")


def slow_rows(request):
    for row in range(12):
        ask("SELECT name FROM sqlite_master WHERE rootpage = %s", row)
        time.sleep(0.1)
    return HttpResponse()


def growing(request):
    for row in range(30):
        ask("SELECT name FROM sqlite_master WHERE rootpage = %s", row)
        if os.environ.get("GROWN"):
            ask("SELECT sql FROM sqlite_master WHERE name = %s", row)
            for part in range(10):
                ask("SELECT name FROM sqlite_master WHERE tbl_name = %s", f"{row}.{part}")
    return HttpResponse()


urlpatterns = [path(view.__name__, view) for view in (timeout, retries, swallowed, maintenance, export, slow_rows)]
urlpatterns += [path("growing", growing)]


class Pages(SimpleTestCase):
    databases = "__all__"

    def test_failures(self):
        self.client.raise_request_exception = False
        for page in ("timeout", "retries", "swallowed", "maintenance"):
            self.client.get(f"/{page}")

    def test_loops(self):
        self.client.get("/export").getvalue()
        self.client.get("/slow_rows")


class Live(LiveServerTestCase):
    def test_growing(self):
        urlopen(f"{self.live_server_url}/growing").close()
