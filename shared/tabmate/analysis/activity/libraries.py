"""What each data library calls the remedy for a loop, and how a trace shows that the library is in use."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class Library:
    for_reads: str
    for_writes: str
    scope: str = ""  # part of its instrumentation's name
    statement: str = ""  # how it writes SQL, for those that are usually not instrumented


ANY = Library(
    "Fetch the rows in one query: a join, WHERE … IN (…), or your ORM's eager loading.",
    "Write the rows in one statement or one batch, in one transaction.",
)

# Mappers come before the frameworks that may be using another.
_LIBRARIES = (
    Library(
        "Load the relation with the first query: selectinload() or joinedload() in SQLAlchemy, or one IN query.",
        "Use SQLAlchemy's add_all(), or one insert() or update() for all the rows, and commit once after the loop.",
        scope="sqlalchemy",
        statement=r"SELECT (\w+)\.(\w+) AS \1_\2\b",
    ),
    Library(
        "Load the relation with the first query: prefetch_related() or select_related() in Tortoise.",
        "Use Tortoise's bulk_create() or bulk_update().",
        scope="tortoise",
    ),
    Library(
        "Load the relation with the first query: include in Prisma, or one findMany with in.",
        "Use Prisma's createMany or updateMany.",
        scope="prisma",
    ),
    Library(
        "Load the references with the first query: populate() in Mongoose, or one find with $in.",
        "Use Mongoose's insertMany() or bulkWrite().",
        scope="mongoose",
    ),
    Library(
        "Fetch the documents in one query: a find with $in, or $lookup.",
        "Write the documents in one call: insertMany or bulkWrite.",
        scope="mongo",
    ),
    Library(
        "Load the relation with the first query: relations or leftJoinAndSelect in TypeORM.",
        "Pass all the rows to one insert() or save() in TypeORM.",
        scope="typeorm",
        statement=r'SELECT (?:DISTINCT )?["`](\w+)["`]\.["`](\w+)["`] AS ["`]\1_\2["`]',
    ),
    Library(
        "Load the relation with the first query: a join or prefetch() in Peewee.",
        "Use Peewee's insert_many() or bulk_update(), in one transaction.",
        statement=r'SELECT ["`]t1["`]\..* AS ["`]t1["`]',
    ),
    Library(
        "Load the association with the first query: Include() in Entity Framework.",
        "Add all the entities, then call SaveChanges() once; or use ExecuteUpdate().",
        scope="entityframework",
        statement=r"SELECT (?:TOP\(.\) )?\[(\w\d?)\]\..* AS \[\1\]",
    ),
    Library(
        "Load the association with the first query: include in Sequelize.",
        "Use Sequelize's bulkCreate(), or one update() with a where.",
        scope="sequelize",
        statement=r'SELECT ["`].* FROM \S+ AS ["`](\w\w+)["`] WHERE \(?["`]\1["`]\.|INSERT .*VALUES \(DEFAULT,\S',
    ),
    Library(
        "Fetch the rows in one query: a join or whereIn() in Knex.",
        "Pass all the rows to one insert() in Knex, or use one update() with whereIn().",
        scope="knex",
    ),
    Library(
        "Load the association with the first query: JOIN FETCH, @EntityGraph or @BatchSize in Hibernate.",
        "Save all the entities in one transaction, with hibernate.jdbc.batch_size set.",
        scope="hibernate",
        statement=r"select (\w+\d_\d)\.",
    ),
    Library(
        "Load the association with the first query: includes or preload in Active Record.",
        "Use Active Record's insert_all or update_all.",
        scope="activerecord|rails|actionpack",
    ),
    Library(
        "Load the relation with the first query: with() in Eloquent.",
        "Pass all the rows to one insert() or upsert().",
        scope="laravel",
    ),
    Library(
        "Load the association with the first query: Preload or Joins in GORM.",
        "Use GORM's CreateInBatches.",
        scope="gorm",
    ),
    Library("Load the association with the first query: preload in Ecto.", "Use Repo.insert_all.", scope="ecto"),
    Library(
        "Load the relation with the first query: select_related() in Django, or prefetch_related() for many.",
        "Use Django's bulk_create() or bulk_update().",
        scope="django",
    ),
)


@lru_cache(maxsize=256)
def library_of(statement: str, scopes: frozenset[str]) -> Library:
    """`scopes` names the instrumentation that was at work in the same process."""
    words = re.sub(r"[_:]", "", " ".join(scopes).lower())
    for library in _LIBRARIES:
        if library.scope and re.search(rf"(?<![a-z])(?:py|instrumentation)?(?:{library.scope})", words):
            return library
        if library.statement and re.match(library.statement, statement):
            return library
    return ANY
