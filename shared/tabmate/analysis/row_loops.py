"""What the probe recorded of a query that an ORM made for one row after another: the attribute `tabmate.loop`."""

from functools import lru_cache
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

# These names are written into the app's source, so they can be nothing but names.
Name = Annotated[str, Meta(pattern=r"\A(?:[^\W\d]\w*)?\Z", max_length=200)]
Parameter = Annotated[str, Meta(pattern=r"\A\*{0,2}[^\W\d]\w*\Z", max_length=200)]
Module = Annotated[str, Meta(pattern=r"\A[\w.]*\Z", max_length=500)]
Ordering = Annotated[str, Meta(pattern=r"\A[-?\w]+\Z", max_length=200)]
Printable = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z", max_length=500)]

Orm = Literal[
    "django", "sqlalchemy", "hibernate", "prisma", "drizzle", "typeorm", "sequelize", "knex", "mongoose", "sql"
]
How = Literal[
    "relation",  # was loaded lazily
    "field",  # was deferred, and then read
    "expired",  # the row was read again, after a commit
    "count",
    "exists",
    "altered",  # a relation's query was filtered or ordered, which no plain prefetch serves
    "same",  # any other query, with the same values for each row
    "query",  # any other query
]
Form = Literal[
    "query",  # an expression that gives the query
    "only",  # one that limits its fields, as does the next
    "defer",
    "caller",  # a call of the helper that built it
    "prefetch_call",  # `prefetch_related_objects(rows, …)`
    "class",  # whose base builds it
    "generic",  # it builds the queries of other models too, so no relation can be named there
]


class Step(Struct, frozen=True):
    """A relation or a field of a model."""

    model: Name
    module: Module
    name: Name
    many: bool = False

    def __str__(self) -> str:
        return f"{self.model}.{self.name}" if self.name else self.model


Path = tuple[Step, ...]


class Place(Struct, frozen=True):
    """Where the query behind the rows could be told to load more, and the way from its rows to what they need."""

    form: Form
    file: Printable
    line: Annotated[int, Meta(ge=1, le=10**9)]
    function: Printable
    end: tuple[int, int] | None = None  # the line and the byte at which the expression ends
    path: Annotated[Path, Meta(max_length=20)] = ()
    method: Name = ""  # that a class would have to override, or the manager that a shortcut used
    parameters: tuple[Parameter, ...] = ()  # of that method


class Annotation(Struct, frozen=True):
    """How a count can be made part of the rows' own query."""

    lookup: Name
    order: tuple[Ordering, ...] = ()  # the model's own, which a grouped query has to state


class RowLoop(Struct, frozen=True):
    orm: Orm
    result: int  # the same for all that is done for the rows of one result, and for their relations
    how: How
    step: Step | None = None
    method: Printable = ""  # that altered the relation's query
    prefetched: bool = False
    raw: bool = False  # the ORM did not write the query, so its bulk methods cannot replace it
    annotation: Annotation | None = None
    cause: Place | None = None  # the commit that expired the rows, or the line that builds the query for each
    places: Annotated[tuple[Place, ...], Meta(max_length=10)] = ()  # the best first
    repository: Printable = ""  # the Spring Data method that read the rows
    paged: bool = False  # their query has a limit


@lru_cache(maxsize=256)
def read_row_loop(text: str) -> RowLoop | None:
    """None if it cannot be read, as when a limit has cut it short."""
    try:
        return msgspec.json.decode(text, type=RowLoop)
    except (ValueError, msgspec.MsgspecError):
        return None
