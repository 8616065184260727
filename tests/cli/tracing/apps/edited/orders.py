"""Raw SQL under Flask. Each argument is a request to make, or `edit`, which fixes the loop on disk alone."""

import os
import sqlite3
import sys
from pathlib import Path

from flask import Flask, request

app = Flask(__name__)
database = sqlite3.connect(":memory:")
database.executescript("CREATE TABLE orders (id, name); CREATE TABLE items (order_id)")
database.executemany("INSERT INTO orders VALUES (?, 'tea')", [(os.getpid() + n,) for n in range(20)])
JOINED = False


@app.get("/orders")
def orders():
    limit = [request.args.get("limit", 100)]
    if JOINED:
        return list(database.execute("SELECT id FROM orders LEFT JOIN items ON order_id = id LIMIT ?", limit))
    found = database.execute("SELECT id FROM orders LIMIT ?", limit).fetchall()
    return [database.execute("SELECT * FROM items WHERE order_id = ?", row).fetchall() for row in found]


@app.post("/price")
def price():
    return {"each": 12 / int(request.form["bags"])}


for argument in sys.argv[1:]:
    if argument == "edit":
        Path(__file__).write_text(Path(__file__).read_text().replace("JOINED = " + "False", "JOINED = True"))
    elif argument.startswith("/"):
        app.test_client().get(argument)
    else:
        app.test_client().post("/price", data={"bags": argument, "csrf_token": os.urandom(4).hex()})
