"""The remedy for a loop over the rows of a result in a Node app, in the words of its ORM."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.call_sites import CallSite
from tabmate.analysis.report import Remedy
from tabmate.analysis.row_loops import RowLoop

_VERB = re.compile("insert|update|delete")


class _Words(NamedTuple):
    read: str  # the rows of many keys, as the next three write them
    insert: str
    update: str
    delete: str
    relation: str = ""  # to load with the rows; `%s` is its name
    counted: str = ""


_WORDS = {
    "prisma": _Words(
        "findMany({ where: { …: { in: ids } } })",
        "createMany({ data: rows })",
        "updateMany({ where: { …: { in: ids } }, data })",
        "deleteMany({ where: { …: { in: ids } } })",
        "include: { %s: true }",
        "include: { _count: { select: { %s: true } } }",
    ),
    "drizzle": _Words(
        "where(inArray(…, ids))",
        "insert(…).values(rows)",
        "update(…).set(…).where(inArray(…, ids))",
        "delete(…).where(inArray(…, ids))",
        "with: { %s: true }",
    ),
    "typeorm": _Words(
        "findBy({ …: In(ids) })",
        "insert(rows)",
        "update({ …: In(ids) }, …)",
        "delete({ …: In(ids) })",
        "relations: { %s: true }",
    ),
    "sequelize": _Words(
        "findAll({ where: { …: ids } })",
        "bulkCreate(rows)",
        "update(…, { where: { …: ids } })",
        "destroy({ where: { …: ids } })",
        'include: "%s"',
    ),
    "knex": _Words("whereIn(…, ids)", "insert(rows)", "whereIn(…, ids).update(…)", "whereIn(…, ids).del()"),
    "mongoose": _Words(
        "find({ …: { $in: ids } })",
        "insertMany(rows)",
        "bulkWrite(…)",
        "deleteMany({ …: { $in: ids } })",
        'populate("%s")',
    ),
    "sql": _Words("WHERE … IN (…)", "INSERT … VALUES (…), (…)", "UPDATE … WHERE … IN (…)", "DELETE … WHERE … IN (…)"),
}


def is_of_node(loop: RowLoop) -> bool:
    return loop.orm in _WORDS


def diagnose(made: Sequence[tuple[Call, RowLoop]]) -> tuple[Remedy, str, str]:
    """The remedy, the fact and the advice."""
    # Of nested loops the outer one, whose rows were fetched first.
    call, loop = min(made, key=lambda one: one[1].result)
    words, rows = _WORDS.get(loop.orm, _WORDS["sql"]), next(iter(loop.places), None)
    each = f"for each row of the query at {rows.file}:{rows.line}" if rows else "for each row of one result"
    option = {"relation": words.relation, "count": words.counted}.get(loop.how)
    if rows and loop.step and option and not call.action.writes:
        change = option % loop.step.name
        return (
            Remedy(
                subject=str(loop.step), change=change, file=rows.file, line=rows.line, function=rows.function or None
            ),
            f"{loop.step} is {'counted' if loop.how == 'count' else 'loaded'} {each}.",
            "Load it with the query that fetches the rows, with any filter that the loop's query has, "
            "and read it from each row.",
        )
    code = call.span.code or CallSite()
    change = _for_many(words, call)
    remedy = Remedy(subject=None, change=change, file=code.file, line=code.line, function=code.function)
    if call.action.writes:
        advice = "Collect the rows in the loop, and write them with one call after it. It may skip the model's hooks."
        return remedy, f"It writes once {each}.", advice
    advice = "Collect the rows' keys, and fetch what they all need with one query before the loop, or with a join."
    return remedy, f"It runs once {each}.", advice


def _for_many(words: _Words, call: Call) -> str:
    if not call.action.writes:
        return words.read
    # A command of MongoDB's is a document, so there the span's name has the verb.
    verb = _VERB.search(f"{call.span.statement[:6]} {call.span.name}".lower())
    return {"insert": words.insert, "delete": words.delete}.get(verb[0] if verb else "", words.update)
