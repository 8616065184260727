"""A page whose query lacks an index. Each argument is a path to request, or a statement to run."""

import sqlite3
import sys
import time

import flask

app = flask.Flask(__name__)
database = sqlite3.connect("orders.db", isolation_level=None)
database.create_function("checked", 1, lambda _: time.sleep(0.0002) or 1)  # each row that is read takes its time


@app.get("/orders")
def orders():
    return list(database.execute("SELECT count(*) FROM orders WHERE checked(note) AND customer_id = ?", [7]).fetchone())


for step in sys.argv[1:]:
    app.test_client().get(step) if step.startswith("/") else database.execute(step)
