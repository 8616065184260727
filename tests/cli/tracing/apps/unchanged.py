"""Prints what a wrapper around a library could change, under gevent. It must print the same traced and untraced."""

# ruff: noqa: E402

from gevent import monkey

monkey.patch_all()

import importlib.util
import random
import sqlite3
import subprocess
import threading
import traceback
import warnings

import django.test
from django.conf import settings
from django.http import HttpResponse
from django.urls import path

sqlite3.register_adapter(complex, lambda _: warnings.warn("This names the line of the query.", stacklevel=2))


class Counting(sqlite3.Cursor):
    pass


def page(request):
    warnings.warn("Python shows this once.", stacklevel=1)
    connection = sqlite3.connect(":memory:")
    cursor = connection.execute("SELECT 1 UNION SELECT 2")
    print(next(cursor), tuple(sqlite3.Row(cursor, (3,))), next(sqlite3.Cursor(connection).execute("SELECT 4")))
    print(
        type(connection), type(connection.cursor()), type(connection.cursor(Counting).execute("SELECT 5")) is Counting
    )
    print(type(connection) is sqlite3.Connection, type(cursor) is sqlite3.Cursor)
    connection.execute("SELECT ?", [1j])
    try:
        connection.execute("SELECT missing")
    except sqlite3.Error as error:
        print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
    connection.close()
    print(subprocess.run(["true"], check=True).returncode, random.random(), threading.active_count())
    return HttpResponse()


urlpatterns = [path("", page)]
settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="for tests", ALLOWED_HOSTS=["*"])
random.seed(1)
for _ in range(3):
    django.test.Client().get("/")
print(importlib.util.find_spec("opentelemetry"))
