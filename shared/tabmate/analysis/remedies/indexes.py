"""The index that a slow query lacks: its plan reads a whole table, of which its conditions want a small part.

SELECT … FROM orders o WHERE o.customer_id = ? AND o.placed > ?     Seq Scan on orders o
                             ╰─ equal ─╯          ╰ range ╯         CREATE INDEX ON orders (customer_id, placed)
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from tabmate.analysis.masking.statements import shape_of_statement
from tabmate.analysis.plans import PlanStep, QueryPlan, Table
from tabmate.analysis.report import Remedy

_DIALECTS = {"postgresql": "postgres", "sqlite": "sqlite", "mysql": "mysql", "mariadb": "mysql"}
_LEAST_ROWS = 1000  # a smaller table is read in no time, so something else made the query slow
_MOST_KEPT = 0.1  # for a larger share of the rows, a scan is about as quick as an index
_MOST_COLUMNS = 3
_FLAGS = ("bool", "boolean", "tinyint(1)", "bit(1)")
_QUERIES = (exp.Select, exp.Update, exp.Delete)
_RANGES = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_RESERVED = ("check", "column", "default", "group", "key", "order", "to", "user")  # and no keywords of the parser's

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of each statement that it cannot read


@dataclass(eq=False)
class _Source:
    """A table as one query or subquery names it, and its columns that an index could look up."""

    node: exp.Table
    table: Table
    equal: list[exp.Column] = field(default_factory=list)
    ranges: list[exp.Column] = field(default_factory=list)
    joined: list[tuple[exp.Column, "_Source"]] = field(default_factory=list)


def missing_index(statement: str, system: str, plan: QueryPlan, returned: int | None) -> Remedy | None:
    """`returned` is how many rows the statement returned or changed, if that is known."""
    if system not in _DIALECTS:
        return None
    try:
        tree = sqlglot.parse_one(shape_of_statement(statement).replace("?::", "? ::"), read=_DIALECTS[system])
    except (SqlglotError, RecursionError):
        return None
    sources = [_Source(node, table) for node in tree.find_all(exp.Table) if (table := _table_of(node, plan))]
    for query in tree.find_all(*_QUERIES):
        _read_conditions(query, sources)
    for source in sorted(sources, key=lambda one: -(one.table.rows or 0)):
        scan = _scan_for(source, plan)
        columns = _wanted(source, scan, returned) if scan and _is_large(source.table) else []
        if columns:
            return _remedy(source, columns, _DIALECTS[system])
    return None


def _scan_for(source: _Source, plan: QueryPlan) -> PlanStep | None:
    """Its own. For want of its index, a planner may scan the other side of a join, and look it up from there."""
    scans = {step.scans.lower(): step for step in plan.steps if step.scans}
    if own := scans.get(source.node.alias_or_name.lower()):
        return own
    unfiltered = [other for _, other in source.joined if not (other.equal or other.ranges) and _is_large(other.table)]
    is_driven = source.equal and any(other.node.alias_or_name.lower() in scans for other in unfiltered)
    return PlanStep("") if is_driven else None


def _is_large(table: Table) -> bool:
    return table.rows is None or table.rows >= _LEAST_ROWS


def _table_of(node: exp.Table, plan: QueryPlan) -> Table | None:
    if any(one.alias.lower() == node.name.lower() for one in node.root().find_all(exp.CTE)):
        return None
    named = [table for table in plan.tables if table.name.lower() == node.name.lower()]
    named = [one for one in named if one.schema.lower() == node.db.lower()] or [one for one in named if not one.schema]
    return named[0] if len(named) == 1 else None


def _read_conditions(query: exp.Expr, sources: list[_Source]) -> None:
    where = query.args.get("where")
    conditions: list[tuple[exp.Expr, exp.Expr | None]] = [(where.this, None)] if where else []
    for join in query.args.get("joins") or ():
        if join.args.get("on") and join.side in ("", "LEFT"):
            # An outer join keeps every row of its other side.
            conditions.append((join.args["on"], join.this if join.side else None))
    for condition, only in conditions:
        for column, other, is_equal in _comparisons(condition):
            source = _source_of(column, sources)
            if not source or _query_of(source.node) is not query or (only and only is not source.node):
                continue
            if _type_of(column, source.table) in _FLAGS:
                continue
            if other is None or _is_constant(other):
                (source.equal if is_equal else source.ranges).append(column)
            elif is_equal and isinstance(other, exp.Column) and (partner := _source_of(other, sources)):
                if isinstance(column.parent, exp.In):
                    source.joined.append((column, partner))
                    partner.joined.append((other, source))
                elif _query_of(partner.node) is not query:  # a subquery, which runs for each of the outer rows
                    source.equal.append(column)
                elif partner is not source:
                    source.joined.append((column, partner))


def _comparisons(condition: exp.Expr) -> Iterator[tuple[exp.Column, exp.Expr | None, bool]]:
    """Of those that every row must pass: a bare column, what it is compared with, and whether for equality."""
    condition = condition.unnest()
    for one in condition.flatten() if isinstance(condition, exp.And) else (condition,):
        if isinstance(one, exp.And):
            yield from _comparisons(one)
        elif isinstance(one, (exp.EQ, *_RANGES)):
            for column, other in ((one.this, one.expression), (one.expression, one.this)):
                if isinstance(column, exp.Column):
                    yield column, other.unnest() if isinstance(other, exp.Paren) else other, isinstance(one, exp.EQ)
        elif isinstance(one, exp.In | exp.Between) and isinstance(one.this, exp.Column) and _is_listed(one):
            yield one.this, None, isinstance(one, exp.In)
        elif isinstance(one, exp.In) and isinstance(one.this, exp.Column) and one.args.get("query"):
            yield from ((one.this, selected.unalias(), True) for selected in one.args["query"].selects[:1])


def _is_listed(comparison: exp.Expr) -> bool:
    return all(column is comparison.this for column in comparison.find_all(exp.Column))


def _is_constant(value: exp.Expr) -> bool:
    return not value.find(exp.Column, exp.Boolean)


def _query_of(node: exp.Expr) -> exp.Expr | None:
    return node.find_ancestor(*_QUERIES)


def _source_of(column: exp.Column, sources: list[_Source]) -> _Source | None:
    """In the column's own query, or else in the nearest around it."""
    query = _query_of(column)
    while query:
        here = [one for one in sources if _query_of(one.node) is query and _type_of(column, one.table) is not None]
        here = [one for one in here if column.table.lower() in ("", one.node.alias_or_name.lower())]
        if here:
            return here[0] if len(here) == 1 else None
        query = _query_of(query)
    return None


def _type_of(column: exp.Column, table: Table) -> str | None:
    return next((kind for name, kind in table.columns.items() if name.lower() == column.name.lower()), None)


def _wanted(source: _Source, scan: PlanStep, returned: int | None) -> list[exp.Column]:
    """The columns of the index, or none if it exists or would not spare most of the rows."""
    equal = source.equal or ([] if source.ranges else [column for column, other in source.joined if other.equal][:1])
    share = _share_kept(source, scan, returned)
    is_selective = bool(equal) if share is None else share <= _MOST_KEPT
    columns = [*equal, *source.ranges[:1]] if is_selective else []
    first = equal or columns
    if not (source.equal or source.ranges or source.joined):
        columns = _ordering(source)
        first = columns[:1]
    indexed = {index[0].lower() for index in source.table.indexes if index}
    if any(column.name.lower() in indexed for column in first):
        return []
    return list({column.name.lower(): column for column in columns}.values())[:_MOST_COLUMNS]


def _share_kept(source: _Source, scan: PlanStep, returned: int | None) -> float | None:
    """By the rows that came back, where they are the table's own, or else by the planner's estimate."""
    query = _query_of(source.node)
    are_its_rows = query is not None and not query.parent and not _sums_up(query) and not query.args.get("limit")
    kept = returned if are_its_rows and returned is not None else scan.kept
    return kept / source.table.rows if kept is not None and source.table.rows else None


def _sums_up(query: exp.Expr) -> bool:
    has_aggregate = any(_query_of(one) is query for one in query.find_all(exp.AggFunc, exp.Window))
    return has_aggregate or bool(query.args.get("group") or query.args.get("distinct"))


def _ordering(source: _Source) -> list[exp.Column]:
    """The first few rows of a whole table, in some order, are the start of an index in that order."""
    query = _query_of(source.node)
    if not query or not query.args.get("order") or not query.args.get("limit") or _sums_up(query):
        return []
    keys = query.args["order"].expressions
    usual = {(key.args.get("desc") or False, key.args.get("nulls_first")) for key in keys}
    is_alone = not (query.args.get("where") or query.args.get("joins"))
    are_columns = all(_source_of(key.this, [source]) if isinstance(key.this, exp.Column) else None for key in keys)
    return [key.this for key in keys] if is_alone and are_columns and len(usual) == 1 else []


def _remedy(source: _Source, columns: list[exp.Column], dialect: str) -> Remedy:
    table = source.table
    spelt = {name.lower(): name for name in table.columns}
    names = [spelt[column.name.lower()] for column in columns]
    # MySQL indexes only the start of a long text.
    is_long = [dialect == "mysql" and table.columns[name].endswith(("text", "blob")) for name in names]
    keys = ", ".join(_quoted(name, dialect) + "(100)" * long for name, long in zip(names, is_long, strict=True))
    target = ".".join(_quoted(name, dialect) for name in (table.schema, table.name) if name)
    # Only PostgreSQL names an index by itself.
    name = "" if dialect == "postgres" else _quoted(f"{'_'.join([table.name, *names])[:60]}_idx", dialect) + " "
    return Remedy(subject=f"{table.name}.{names[0]}", change=f"CREATE INDEX {name}ON {target} ({keys})")


def _quoted(name: str, dialect: str) -> str:
    keywords = sqlglot.Dialect.get_or_raise(dialect).tokenizer_class.KEYWORDS
    is_keyword = name in _RESERVED or (name.upper() in keywords and name.upper() not in exp.DataType.Type.__members__)
    is_plain = re.fullmatch(r"[a-z_][a-z\d_]*", name) and not is_keyword
    return exp.to_identifier(name, quoted=not is_plain).sql(dialect)
