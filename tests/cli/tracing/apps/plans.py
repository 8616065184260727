"""Slow queries through each driver and ORM, in the database at the given address. It prints all that it can observe.

Each way of asking has a table of its own. `SLOW` takes its time on one row, however quick the machine is.
"""

import asyncio
import sqlite3
import sys
import time
from urllib.parse import urlsplit

import django
import flask
import psycopg
import psycopg2
import pymysql
import sqlalchemy as sa
from django.conf import settings
from django.db import connection, models, transaction
from django.test.utils import CaptureQueriesContext
from sqlalchemy.ext.asyncio import create_async_engine

SECRET = "it's s3cret"

url = sys.argv[1]
address = urlsplit(url)
system = address.scheme
pause = {
    "postgresql": "pg_sleep(0.11) IS NOT NULL",
    "sqlite": "pause()",
    "mysql": " AND ".join(["SHA2(REPEAT(bags, 16000000), 256) <> ''"] * 5),
}[system]
SLOW = f"CASE WHEN bags = 7 THEN {pause} ELSE bags = bags END"
MARK = "?" if system == "sqlite" else "%s"


def add_pause(database, *_):
    if system == "sqlite":
        database.create_function("pause", 0, lambda: time.sleep(0.11) or 1)
    return database


def connect(driver):
    if driver is pymysql:
        return pymysql.connect(host=address.hostname, port=address.port, user="root", database="shop")
    return add_pause(sqlite3.connect(address.path[1:])) if driver is sqlite3 else driver.connect(url)


def run(database, statement, *parameters):
    cursor = database.cursor()
    cursor.execute(statement, parameters)
    return list(cursor.fetchall()) if cursor.description else cursor.rowcount


def create(*tables):
    database = connect(DRIVERS[0])
    rows = ", ".join(f"({number}, {number % 500}, {number}, 'a')" for number in range(3000))
    for table in tables:
        run(database, f"DROP TABLE IF EXISTS {table}")
        run(database, f"CREATE TABLE {table} (id int PRIMARY KEY, customer_id int, bags int, note varchar(50))")
        run(database, f"INSERT INTO {table} VALUES {rows}")
        run(database, f"ANALYZE {'TABLE ' * (system == 'mysql')}{table}")
    database.commit()
    database.close()


def search(table, mark=MARK):
    return f"SELECT o.id FROM {table} o WHERE o.customer_id = 7 AND note <> {mark} AND {SLOW} ORDER BY bags + 0"


def plain(driver):
    table, database, seen = f"of_{driver.__name__}", connect(driver), []
    create(table)
    if driver is sqlite3:
        database.set_trace_callback(seen.append)
    limit = {"postgresql": "SHOW statement_timeout", "sqlite": "PRAGMA busy_timeout"}
    run(database, f"UPDATE {table} SET note = 'b' WHERE id = 1")
    print(run(database, search(table), SECRET), run(database, search(table), "other"))
    print(run(database, f"UPDATE {table} SET id = id + 10000 WHERE customer_id = 7 AND {SLOW}"))
    print(run(database, f"SELECT max(id), max(note) FROM {table}"))
    print(run(database, limit.get(system, "SELECT @@max_statement_time, @@lock_wait_timeout")))
    database.rollback()
    print(run(database, f"SELECT max(id), max(note) FROM {table}"), len(seen))
    database.rollback()
    if system == "postgresql":
        hard_cases_of_postgres(database, table)
    if system == "mysql":
        hard_cases_of_mysql(database, table)
    database.close()


def hard_cases_of_postgres(database, table):
    # The planner runs this function, which fails or hangs when it is run again.
    for name, again in (("fails", "PERFORM 1 / 0"), ("hangs", "PERFORM pg_sleep(600)")):
        body = f"IF nextval('{name}') > 1 THEN {again}; END IF; PERFORM pg_sleep(0.11); RETURN 1;"
        run(database, f"CREATE SEQUENCE {name}")
        run(database, f"CREATE FUNCTION {name}() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN {body} END $$")
        print(run(database, f"SELECT {name}() AS of_{table}"), run(database, "SHOW statement_timeout"))
    database.rollback()
    database.autocommit = True
    database.cursor().execute(f"SELECT pg_sleep(0.11); UPDATE {table} SET bags = bags + 1 WHERE id = 0")
    print(run(database, f"SELECT sum(bags) FROM {table} WHERE {SLOW}"), run(database, "SHOW statement_timeout"))
    print(database.info.transaction_status)


def hard_cases_of_mysql(database, table):
    # The planner would run this function, and so write again.
    body = f"BEGIN UPDATE {table} SET bags = bags + 1 WHERE id = 0; RETURN SLEEP(0.11); END"
    run(database, f"CREATE OR REPLACE FUNCTION bump() RETURNS int DETERMINISTIC {body}")
    print(run(database, "SELECT * FROM (SELECT bump()) bumped"), run(database, f"SELECT sum(bags) FROM {table}"))
    unbuffered = database.cursor(pymysql.cursors.SSCursor)
    unbuffered.execute(f"SELECT id FROM {table} WHERE {SLOW} ORDER BY bags + 0")
    print(len(unbuffered.fetchall()))


def through_django():
    create("of_django")
    pymysql.version_info = (2, 2, 1)
    pymysql.install_as_MySQLdb()
    engine, user = {"postgresql": ("postgresql", "postgres"), "mysql": ("mysql", "root")}.get(system, ("sqlite3", ""))
    database = {"NAME": address.path[1:], "HOST": address.hostname, "PORT": address.port, "USER": user}
    settings.configure(DATABASES={"default": {"ENGINE": f"django.db.backends.{engine}", **database}})
    django.setup()

    class Order(models.Model):
        customer_id = models.IntegerField()
        note = models.TextField()

        class Meta:
            app_label, db_table = "shop", "of_django"

    connection.ensure_connection()
    add_pause(connection.connection)
    inner = Order.objects.filter(customer_id=7).exclude(note=SECRET).extra(where=[SLOW])
    with CaptureQueriesContext(connection) as captured, transaction.atomic():
        print(Order.objects.filter(id__in=inner.values("id")).count())
    print(len(captured))


def counted(engine):
    seen = []
    sa.event.listen(engine, "connect", add_pause)
    sa.event.listen(engine, "before_cursor_execute", lambda *_: seen.append(1))
    return seen


def through_sqlalchemy():
    create("of_sqlalchemy")
    engine = sa.create_engine(url.replace("mysql:", "mysql+pymysql:").replace("postgresql:", "postgresql+psycopg:"))
    seen = counted(engine)
    with engine.begin() as database:
        print(database.execute(sa.text(search("of_sqlalchemy", ":note")), {"note": SECRET}).all(), len(seen))


async def through_async_sqlalchemy():
    create("of_async")
    engine = create_async_engine(url.replace("sqlite:", "sqlite+aiosqlite:").replace("ql:", "ql+asyncpg:"))
    seen = counted(engine.sync_engine)
    async with engine.begin() as database:
        print((await database.execute(sa.text(search("of_async", ":note")), {"note": SECRET})).all(), len(seen))
        print((await database.execute(sa.text("SELECT 1"))).all())
    await engine.dispose()


def everything():
    for driver in DRIVERS:
        plain(driver)
    through_django()
    through_sqlalchemy()
    if system != "mysql":
        asyncio.run(through_async_sqlalchemy())


DRIVERS = {"postgresql": [psycopg, psycopg2], "sqlite": [sqlite3], "mysql": [pymysql]}[system]
app = flask.Flask(__name__)
app.testing = True
app.get("/")(lambda: everything() or "")
app.test_client().get("/")
