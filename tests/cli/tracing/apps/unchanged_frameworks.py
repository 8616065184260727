"""Prints what hooks in Django, Flask and sqlite3 could change. It must print the same traced and untraced."""

import asyncio
import os
import pickle
import sqlite3
import traceback
import unittest
import weakref
from pathlib import Path
from unittest import mock

import django
import flask
import requests
from django.conf import settings
from django.db import DatabaseError, connection, models
from django.http import HttpResponse
from django.test import AsyncClient, Client
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["testserver"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
django.setup()


class Book(models.Model):
    class Meta:
        app_label = "shop"


class Lazy(sqlite3.Cursor):
    def fetchall(self):
        return iter(super().fetchall())


def lets_go(request):
    books = list(Book.objects.all())
    Book.objects.count()
    first = weakref.ref(books[0])
    del books
    print(first(), sorted(request.META))
    try:
        list(Book.objects.extra(where=["missing"]))
    except DatabaseError as error:
        print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
    print(list(sqlite3.connect(":memory:").cursor(Lazy).execute("SELECT 1").fetchall()))
    return HttpResponse()


def reads_locals(request):
    books = list(Book.objects.all())
    for name in locals():
        print(name, Book.objects.count())
    return HttpResponse(len(books))


async def same_task(request):
    return HttpResponse(asyncio.current_task().get_name())


def calls_out(request):
    with mock.patch("requests.adapters.HTTPAdapter.send", side_effect=requests.Timeout) as send:
        try:
            requests.get("https://pay.test/")
        except requests.Timeout:
            print(sorted(send.call_args.args[0].headers))
    return HttpResponse()


urlpatterns = [path(view.__name__, view) for view in (lets_go, reads_locals, same_task, calls_out)]


class Test(unittest.TestCase):
    id = 17
    connect = sqlite3.connect

    def test_it(self):
        with connection.schema_editor() as editor:
            editor.create_model(Book)
        Book.objects.bulk_create([Book(), Book()])
        for page in ("/lets_go", "/reads_locals", "/calls_out"):
            print(Client().get(page, HTTP_HOST="10.0.0.7").status_code)
        if child := os.fork():  # Python 3.12 warns if there are threads
            print(len(list(Path("/proc/self/task").glob("*"))), os.waitpid(child, 0)[1])
        else:
            os._exit(0)
        print(asyncio.run(AsyncClient().get("/same_task")).content)
        print(self.connect(":memory:").total_changes, pickle.loads(pickle.dumps(sqlite3.connect)) is sqlite3.connect)
        print(sqlite3.connect, flask.Flask("shop"), flask.Flask is flask.app.Flask)


Test("test_it").run(result := unittest.TestResult())
print(result, result.errors)
