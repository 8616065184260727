"""Real apps with raw SQL, edited and restarted under `tabmate trace`: only a fix that runs is called fixed."""

import asyncio
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.tracing.environments import APPS, environment, needs_node
from tests.support.browsing import analysed
from tests.support.postgres import run_postgres
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]


@pytest.fixture(params=["flask", pytest.param("express", marks=needs_node)])
def app(request, tmp_path):
    """Its command, its variables, and the text that fails on zero bags with the text that mends it."""
    shutil.copytree(APPS / "edited", tmp_path / "one")
    if request.param == "flask":
        python = environment(tmp_path / "venv", "flask") / "python"
        yield [python, "orders.py"], {}, ('int(request.form["bags"])', '(int(request.form["bags"]) or 1)')
        return
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", tmp_path, "express@5", "pg@8"], check=True)
    with run_postgres() as url:
        if url is None:
            pytest.skip("needs Postgres")
        yield (
            ["node", "orders.mjs"],
            {"database_url": url},
            ("BigInt(request.body.bags)", "(BigInt(request.body.bags) || 1n)"),
        )


def edit(file, before, after):
    file.write_text(file.read_text().replace(before, after, 1))


async def test_only_a_fix_that_is_running_and_was_tried_is_called_fixed(app, copilot, redis, keys):
    command, variables, mending = app
    client, source = await copilot("interactions"), Path("one", command[1])

    async def run(*requests, folder="one"):
        """What the loop and the error then wait for."""
        arguments = "trace", "--url", client.url, "--", *command, *requests
        result = await asyncio.to_thread(run_tabmate, *arguments, cwd=folder, **variables)
        assert (result.returncode, "could not" in result.stderr) == (0, False), result.stderr
        await analysed(redis, keys)
        listed = {one["kind"]: one["id"] for one in (await client.get("/problems")).json["problems"]}
        found = [(await client.get(f"/problems/{listed[kind]}")).json for kind in ("n_plus_one", "error")]
        return [one["waiting_for"] or one["status"] for one in found]

    loop, _ = await run("/orders", "0", "edit", *["/orders?limit=0"] * 3)
    assert "on the same code" in loop

    loop, error = await run(*["/orders?limit=2", "3"] * 3)
    assert "seen only with 2 rows" in loop
    assert "The same request" in error

    edit(source, *mending)
    shutil.copytree("one", "other")
    assert ["another app" in one for one in await run(*["/orders", "0"] * 3, folder="other")] == [True, True]

    # The error's own function has changed, so any input proves it. The database has other ids each time.
    assert await run(*["/orders", "3"] * 3) == ["fixed", "fixed"]

    edit(source, *mending[::-1])
    assert "A change of the code" in (await run("0"))[1]

    # A fix elsewhere takes the same input, which a new CSRF token does not alter.
    reading = {"orders.py": ("app = Flask(__name__)", "app = Flask(__name__)\nint = lambda text: float(text) or 1")}
    before, after = reading.get(
        source.name, ("const JOINED", "const BigInt = (n) => globalThis.BigInt(+n || 1);\nconst JOINED")
    )
    edit(source, before, after)
    assert "The same request" in (await run("3", "3", "3"))[1]
    assert await run("0", "0", "0") == ["fixed", "fixed"]
