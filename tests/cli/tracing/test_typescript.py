"""One TypeScript app with six ORMs, under each way to run it. Comments in its `pages.ts` mark the right lines."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.cli.tracing.environments import APPS, needs_node
from tests.support.postgres import run_postgres
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600), needs_node]

PAGES = (APPS / "typescript_app/src/pages.ts").read_text().splitlines()
CHANGES = {
    "prisma": "include: { author: true }",
    "transaction": "include: { author: true }",
    "drizzle": "with: { author: true }",
    "select": "where(inArray(…, ids))",
    "typeorm": "relations: { author: true }",
    "sequelize": 'include: "author"',
    "writes": "update(…, { where: { …: ids } })",
    "knex": "whereIn(…, ids)",
    "sql": "WHERE … IN (…)",
    "mongoose": 'populate("writer")',
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with the packages, and the variables that the app needs. Mongoose's page needs a `MONGO_URL`."""
    with run_postgres() as url:
        if url is None:
            pytest.skip("needs Postgres")
        folder = tmp_path_factory.mktemp("typescript")
        shutil.copy(APPS / "typescript_app/package.json", folder)
        subprocess.run(["npm", "install", "--silent", "--no-audit", "--ignore-scripts"], cwd=folder, check=True)
        programs = f"{folder / 'node_modules/.bin'}{os.pathsep}{os.environ['PATH']}"
        # Prisma would download an engine for migrations, and look for a newer release.
        prisma = {"PRISMA_SCHEMA_ENGINE_BINARY": shutil.which("true"), "CHECKPOINT_DISABLE": "1"}
        yield folder, {"DATABASE_URL": url, "PATH": programs, **prisma}


class App:
    def __init__(self, installed, kind):
        self.folder, self.variables = installed[0] / f"app ({kind})", installed[1]
        shutil.copytree(APPS / "typescript_app", self.folder)
        package = self.folder / "package.json"
        package.write_text(json.dumps(json.loads(package.read_text()) | {"type": kind}))
        self.untraced("prisma", "generate")
        self.untraced("tsc")

    def untraced(self, *command):
        environment = os.environ | self.variables
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=True)

    def tabmate(self, *arguments):
        return run_tabmate(*arguments, cwd=self.folder, **self.variables)

    def check(self, *command):
        """By page, the problems that do not depend on this machine's speed; and what the app printed."""
        result = self.tabmate("check", "--format", "json", "--", *command)
        assert result.returncode == 1, result.stderr
        problems = [one | {"page": one["route"].split("/")[1]} for one in json.loads(result.stdout)["problems"]]
        found = {one["page"]: one for one in problems if not one["timed"] or one["page"] in ("slow", "waits")}
        assert not found.pop("waits", {}).get("code"), "it was blamed for another request's function"
        return found, result.stderr


@pytest.fixture(scope="module")
def commonjs(installed):
    return App(installed, "commonjs")


@pytest.fixture(scope="module")
def module(installed):
    return App(installed, "module")


def marked(sign):
    lines = {page: number for number, text in enumerate(PAGES, 1) for page in re.findall(rf" {sign}(\w+)", text)}
    return {
        page: ("src/pages.ts", line) for page, line in lines.items() if page != "mongoose" or os.getenv("MONGO_URL")
    }


def places(found, part):
    return {page: (one[part]["file"], one[part]["line"]) for page, one in found.items() if one[part]}


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("commonjs", "ts-node src/main.ts"),
        ("commonjs", "jest"),
        ("module", "tsx src/main.ts"),
        ("module", "node compiled/main.js"),
        ("module", "node --experimental-strip-types src/main.ts"),
    ],
)
def test_each_finding_and_remedy_names_its_source_line_and_healthy_pages_are_silent(request, kind, command):
    if "strip" in command and subprocess.run([*command.split()[:2], "-e", ""], check=False).returncode:
        pytest.skip("needs Node 22")
    app = request.getfixturevalue(kind)
    found, printed = app.check(*command.split())

    lines = marked("!")
    if "tsx" in command:  # it puts a whole file on one line, and V8 counts samples by lines
        lines["slow"] = "src/pages.ts", PAGES.index("function score(): number {") + 1
    assert places(found, "code") == lines
    assert found.keys() == lines.keys()
    assert found["slow"]["code"]["function"] == "score"
    assert places(found, "remedy") == marked(r"\+")
    assert {page: one["remedy"]["change"] for page, one in found.items() if one["remedy"]}.items() <= CHANGES.items()
    if "compiled" in command:
        assert app.untraced(*command.split()).stderr in printed  # its own stack trace, which no map has changed


def test_fix_leaves_node_alone_and_without_a_map_a_line_is_said_to_be_of_the_built_file(commonjs):
    (commonjs.folder / "compiled/pages.js.map").unlink()
    result = commonjs.tabmate("fix", "--apply", "--", "node", "compiled/main.js")
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert "Left out: Book.author\n    Tabmate changes only Python source" in result.stderr

    located = [part for part in result.stderr.split("\n\n") if re.search(r"\[new\]\n +\S*pages\.", part)]
    assert len(located) >= len(marked("!")) - 1  # the slow function depends on time, and so is not listed
    assert [part for part in located if "compiled/pages.js:" not in part or "built file" not in part] == []
