"""Queries the Postgres that is named on the command line, in each way that its drivers offer."""

import asyncio
import sys

import psycopg
import psycopg2.extras
from psycopg import sql

with psycopg2.connect(sys.argv[1]) as connection:
    psycopg2.extras.register_uuid(conn_or_curs=connection)  # refuses a proxy
    for factory in (None, psycopg2.extras.RealDictCursor):
        cursor = connection.cursor(cursor_factory=factory)
        cursor.execute("SELECT oid FROM pg_class WHERE relname = %s", ["pg_class"])
        print(type(connection), type(cursor), next(cursor), connection.cursor_factory)
        print(type(connection) is psycopg2.extensions.connection, type(cursor) is psycopg2.extensions.cursor)

with psycopg.connect(sys.argv[1]) as connection:
    cursor = connection.execute(sql.SQL("SELECT count(*) > 0 FROM {}").format(sql.Identifier("pg_type")))
    print(type(connection) is psycopg.Connection, type(cursor) is psycopg.Cursor, cursor.fetchone())


async def main():
    async with await psycopg.AsyncConnection.connect(sys.argv[1]) as connection:
        try:
            await connection.execute(query="SELECT missing FROM pg_proc")
        except psycopg.Error as error:
            print(type(error))


asyncio.run(main())
