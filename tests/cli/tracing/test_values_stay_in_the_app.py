"""What leaves a real app under `tabmate trace`. These tests download, and so have a marker."""

import stat
from pathlib import Path

import pytest

from tests.cli.tracing.environments import environment, needs_node
from tests.probe.collector import Collector
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

PYTHON_APP = """
import os, sqlite3, threading, flask, requests
from werkzeug.serving import make_server

app = flask.Flask(__name__)

@app.get("/invite/<who>")
def invite(who):
    sqlite3.connect(":memory:").execute(f"SELECT 1 WHERE 'a' = '{who}'")
    return str(int("swordfish"))

server = make_server("127.0.0.1", 0, app)
threading.Thread(target=server.serve_forever, daemon=True).start()
requests.get(f"http://127.0.0.1:{server.port}/invite/swordfish9Zk3?code=swordfish", cookies={"a": "swordfish"})
print(os.environ)
"""
NODE_APP = """
const server = require("node:http").createServer((request, response) => request.socket.destroy());
server.listen(0, "127.0.0.1", async () => {
  const address = `http://127.0.0.1:${server.address().port}/invite/swordfish9Zk3?code=swordfish`;
  await fetch(address, { headers: { cookie: "swordfish" } }).catch(() => {});
  const call = require("node:http").get(address).on("error", () => server.close());
  call.destroy(new Error('No user "swordfish"'));
  console.log(process.env);
});
"""


def sent_by(*command, state):
    with Collector() as gateway:
        result = run_tabmate("trace", "--url", gateway.url, "--", *command, xdg_state_home=state)
    assert result.returncode == 0, result.stderr
    [key] = state.rglob("*.key")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert key.read_bytes().hex() not in result.stdout
    sent = b"".join(export.body for export in gateway.exports).decode()
    assert "swordfish" not in sent
    assert "/invite/***" in sent
    return sent, gateway.spans()


def test_no_value_leaves_a_python_app_and_its_digests_survive_a_restart(tmp_path):
    Path("app.py").write_text(PYTHON_APP)
    python = environment(tmp_path / "venv", "flask", "requests") / "python"

    def digest_of_the_query(state):
        sent, spans = sent_by(python, "app.py", state=tmp_path / state)
        assert "invalid literal for int() with base 10: '***'" in sent
        [query] = [span["attributes"] for span in spans if "db.statement" in span["attributes"]]
        return query["tabmate.digest.values"]

    assert digest_of_the_query("ann") == digest_of_the_query("ann") != digest_of_the_query("bob")


@needs_node
def test_no_value_leaves_a_node_app(tmp_path):
    Path("app.cjs").write_text(NODE_APP)
    sent, _ = sent_by("node", "app.cjs", state=tmp_path / "state")
    assert r"No user \"***\"" in sent
