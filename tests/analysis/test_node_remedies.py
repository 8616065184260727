"""What is said of the facts that the Node probe records."""

import json

import pytest

from tests.support.trace_builders import analysed, request, span

ROWS = {"form": "query", "file": "src/shelf.ts", "line": 4, "function": "shelf"}
BOOKS = {"model": "Author", "module": "", "name": "books"}


def finding_of(statement, fact, **tags):
    """Three queries, of which the probe could tell only the last to be a loop's."""
    tags |= {"db.statement": statement, "code.file.path": "src/shelf.ts", "code.line.number": 5}
    loop = {"tabmate.loop": json.dumps({"result": 1, "places": [ROWS], **fact})}
    queries = [span("query", n, 1, kind="client", tags=tags | (loop if n == 2 else {})) for n in range(3)]
    [finding] = analysed(request(5, *queries)).findings
    return finding


@pytest.mark.parametrize(
    ("statement", "orm", "how", "change", "line"),
    [
        (
            "SELECT count(*) FROM b WHERE a = $1",
            "prisma",
            "count",
            "include: { _count: { select: { books: true } } }",
            4,
        ),
        ("SELECT count(*) FROM b WHERE a = $1", "typeorm", "count", "findBy({ …: In(ids) })", 5),
        ("INSERT INTO deleted (a) VALUES ($1)", "sequelize", "query", "bulkCreate(rows)", 5),
        ("DELETE FROM inserts WHERE a = $1", "knex", "query", "whereIn(…, ids).del()", 5),
    ],
)
def test_the_remedy_is_in_the_orms_words_at_the_line_to_change(statement, orm, how, change, line):
    finding = finding_of(statement, {"orm": orm, "how": how, "step": BOOKS if how == "count" else None})
    assert (finding.kind, finding.remedy.change, finding.remedy.line) == ("n_plus_one", change, line)


@pytest.mark.parametrize(("built", "is_said"), [("src/shelf.ts", True), ("dist/other.js", False)])
def test_a_line_is_said_to_be_a_built_files_only_if_the_finding_names_that_file(built, is_said):
    finding = finding_of(
        "SELECT * FROM b WHERE a = $1", {"orm": "sql", "how": "query"}, **{"tabmate.built_file": built}
    )
    assert ("built file" in finding.detail) == is_said
