import sqlite3
from contextlib import closing

from flask import Flask

app = Flask(__name__)


@app.get("/tables")
def tables():
    with closing(sqlite3.connect(":memory:")) as database:
        return [database.execute("SELECT name FROM sqlite_master WHERE sql = ?", [n]).fetchall() for n in range(30)]


if __name__ == "__main__":
    app.test_client().get("/tables")
