"""For pytest-playwright. Each test ends with the click that fails, and waits for nothing."""

import os
import threading

import flask
import pytest
from werkzeug.serving import make_server

app = flask.Flask(__name__, static_folder="public", static_url_path="")


@app.get("/broken")
def broken():
    raise KeyError("cart")


@pytest.fixture(scope="session")
def browser_type_launch_args():
    on_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return {"executable_path": os.environ["CHROMIUM"], "args": [on_loopback]}


@pytest.fixture(scope="session")
def base_url():
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.port}"


def test_paying(page):
    # A test's mocks may catch the page's reports too.
    page.route("**/*", lambda route: route.fulfill() if route.request.method == "POST" else route.continue_())
    page.goto("/cart.html")
    page.click("#pay")


def test_adding(page):
    page.goto("/cart.html")
    page.click("#add")
