"""Requests that are whole, and requests that another thread, task or process may still add to."""

import asyncio
import atexit
import os
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import django.test
from django.conf import settings
from django.db import connection
from django.http import HttpResponse
from django.urls import path

pool = ThreadPoolExecutor(1)
pool.submit(print).result()
never = threading.Event()
answered, tasks = asyncio.Event(), []


def query():
    connection.cursor().execute("SELECT 1")


def waits_for_a_thread():
    thread = threading.Thread(target=query)
    thread.start()
    thread.join()


async def begins_a_task(_):
    async def begin_another():
        await answered.wait()
        tasks.append(asyncio.create_task(asyncio.Event().wait()))

    tasks.append(asyncio.create_task(begin_another()))
    return HttpResponse()


async def request_the_task():
    assert (await django.test.AsyncClient().get("/task")).status_code == 200
    answered.set()
    await tasks[0]


WORK = {
    "plain": query,
    "waits": waits_for_a_thread,
    "thread": threading.Thread(target=never.wait, daemon=True).start,
    "job": lambda: pool.submit(never.wait),
    "call": lambda: urllib.request.urlopen(os.environ["SERVICE"], b"{}").close(),
    "called": query,
}

urlpatterns = [path(name, lambda _, work=work: (work(), HttpResponse())[1]) for name, work in WORK.items()]
urlpatterns.append(path("task", begins_a_task))
databases = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="for tests", ALLOWED_HOSTS=["*"], DATABASES=databases)
django.setup()
for name in WORK:
    headers = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01"} if name == "called" else {}
    assert django.test.Client().get(f"/{name}", headers=headers).status_code == 200
asyncio.new_event_loop().run_until_complete(request_the_task())
atexit._run_exitfuncs()  # the probe sends what it holds, while the job, the thread and the task still wait
os._exit(0)
