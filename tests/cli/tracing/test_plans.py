"""Slow queries on real databases get their plans, and the app cannot tell. These tests download."""

import asyncio
import json
import re
import shutil
import subprocess
from contextlib import nullcontext

import pytest

from tabmate.analysis.plans import read_plan
from tabmate.analysis.remedies.indexes import missing_index
from tests.cli.tracing.environments import APPS, environment
from tests.probe.collector import Collector
from tests.support.browsing import analysed
from tests.support.mariadb import run_mariadb
from tests.support.postgres import run_postgres
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

DATABASES = {"postgresql": run_postgres, "mysql": run_mariadb, "sqlite": lambda: nullcontext("sqlite:///shop.db")}
WAYS = {
    "postgresql": ["psycopg", "psycopg2", "django", "sqlalchemy", "async"],
    "mysql": ["pymysql", "django", "sqlalchemy"],
    "sqlite": ["sqlite3", "django", "sqlalchemy", "async"],
}
TRY_INDEXES = """
import json, sys, sqlalchemy as sa
url = sys.argv[1].replace("mysql:", "mysql+pymysql:").replace("postgresql:", "postgresql+psycopg:")
with sa.create_engine(url).begin() as database:
    for table, change in json.loads(sys.argv[2]).items():
        database.exec_driver_sql(change)
        explain = "EXPLAIN QUERY PLAN" if url.startswith("sqlite") else "EXPLAIN"
        print(database.exec_driver_sql(f"{explain} SELECT * FROM {table} WHERE customer_id = 7").all())
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    # Later versions of Django refuse Debian's MariaDB.
    packages = "django<6", "flask", "sqlalchemy[asyncio]", "psycopg[binary]", "psycopg2-binary", "pymysql", "asyncpg"
    return environment(tmp_path_factory.mktemp("venv"), *packages, "aiosqlite") / "python"


def output(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("system", DATABASES)
def test_each_driver_and_orm_gets_the_index_that_changes_the_plan_and_the_app_sees_nothing(system, python, tmp_path):
    shutil.copy(APPS / "plans.py", tmp_path)
    with DATABASES[system]() as url, Collector() as gateway:
        if url is None:
            pytest.skip(f"needs {system}")
        traced = run_tabmate("trace", "--url", gateway.url, "--", python, "plans.py", url)
        assert (traced.returncode, "could not" in traced.stderr) == (0, False), traced.stderr
        assert traced.stdout == output(python, "plans.py", url)
        assert not any(b"s3cret" in export.body for export in gateway.exports)

        changes = {}
        for query in (span["attributes"] for span in gateway.spans() if "tabmate.plan" in span["attributes"]):
            statement = query["db.statement"]
            assert not re.search(r";|fails|hangs|bump", statement)
            remedy = missing_index(statement, system, read_plan(query["tabmate.plan"]), None)
            assert bool(remedy) == ("customer_id" in statement), query
            if remedy:
                changes[remedy.subject.removesuffix(".customer_id")] = remedy.change
        assert list(changes) == [f"of_{way}" for way in WAYS[system]]
        plans = output(python, "-c", TRY_INDEXES, url, json.dumps(changes)).splitlines()
        assert ["customer_id_idx" in plan for plan in plans] == [True] * len(changes)


async def test_an_index_is_a_fix_with_no_change_of_code_and_after_a_restart(python, copilot, redis, keys, tmp_path):
    shutil.copy(APPS / "unindexed.py", tmp_path)
    client = await copilot("interactions")

    async def run(*steps):
        result = await asyncio.to_thread(
            run_tabmate, "trace", "--url", client.url, "--", python, "unindexed.py", *steps
        )
        assert result.returncode == 0, result.stderr
        await analysed(redis, keys)
        [id] = [one["id"] for one in (await client.get("/problems")).json["problems"] if one["kind"] == "slow_query"]
        return (await client.get(f"/problems/{id}")).json

    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2000)"
    problem = await run(f"CREATE TABLE orders AS {numbers} SELECT i AS customer_id, '' AS note FROM n", "/orders")
    assert (problem["plan"], problem["remedy"]["subject"]) == ("SCAN orders", "orders.customer_id")
    assert (await run(problem["remedy"]["change"], *["/orders"] * 3))["status"] == "fixed"
