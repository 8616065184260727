"""What each database's module gives: a short use of the app's connection, and what it learns there."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypedDict

TIMEOUT_MS = 250


class Step(TypedDict, total=False):
    """One line of a plan. Its text is masked before it is sent."""

    depth: int
    text: str
    rows: int  # that the planner expects of it
    scans: str  # the table or alias of which it reads every row
    kept: int  # of those rows, about how many the query goes on with


class Table(TypedDict):
    schema: str  # empty if its bare name finds it
    name: str
    columns: dict[str, str]  # with their types, and only those that the statement names
    indexes: list[list[str]]  # the columns of each, with "" for an expression


class Session(Protocol):
    def tables(self, names: Sequence[str]) -> list[Table]:
        """Those with one of these names, which are single words in lower case."""

    def size(self, table: Table) -> int | None:
        """About how many rows it has."""

    def explain(self) -> list[Step]: ...


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def tables_from(rows: Iterable[Sequence[Any]]) -> list[Table]:
    """Each row has a schema, a table, an index, a column and its type. Without an index it is a column of the table."""
    tables: dict[tuple[str, str], Table] = {}
    indexes: dict[tuple[str, str, str], list[str]] = {}
    for schema, name, index, column, kind in ([text_of(value) for value in row] for row in rows):
        table = tables.setdefault((schema, name), Table(schema=schema, name=name, columns={}, indexes=[]))
        if not index:
            table["columns"][column] = kind.lower().partition("('")[0]  # an enum's type lists its values
        elif (schema, name, index) in indexes:
            indexes[schema, name, index].append(column)
        else:
            indexes[schema, name, index] = [column]
            table["indexes"].append(indexes[schema, name, index])
    return list(tables.values())


def text_of(value: object) -> str:
    """An app may have told its connection to give bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value or "")
