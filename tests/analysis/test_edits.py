"""A change is written into the source as it lies. `^` marks the end of the expression that the probe recorded."""

import pytest

from tabmate.analysis.call_sites import CallSite
from tabmate.analysis.fix.changes import Workspace
from tabmate.analysis.fix.sources import Unwritable
from tabmate.analysis.row_loops import Annotation, Place, RowLoop, Step, read_row_loop

AUTHOR = Step("Book", "shop.models", "author")
TAGS = Step("Book", "shop.models", "tags", many=True)


def patches(marked, step=AUTHOR, *, how="relation", form="query", orm="django", columns=True, encoding="utf-8", **more):
    before = marked.partition("^")[0]
    end = before.count("\n") + 1, len(before.rpartition("\n")[2].lstrip("\ufeff").encode())
    place = Place(
        form, "views.py", end[0], "view", end if columns else None, (step,), "objects" * ("_or_404" in marked)
    )
    workspace = Workspace(lambda _: marked.replace("^", "").encode(encoding))
    counted_at = [CallSite("views.py", marked.partition(".count()")[0].count("\n") + 1)]
    changes = workspace.changes_for([RowLoop(orm, 1, how, step, places=(place,), **more)], counted_at)
    return [workspace.patched([change])["views.py"].decode(encoding) for change in changes]


@pytest.mark.parametrize("columns", [True, False], ids=["with columns", "as Python 3.10 records it"])
@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("Book.objects.all()^", 'Book.objects.select_related("author")'),
        (
            "Book.objects.filter(a='é')^.order_by('b')[:5]",
            "Book.objects.filter(a='é').order_by('b').select_related('author')[:5]",
        ),
        ("Book.objects.get(id=1)^", 'Book.objects.select_related("author").get(id=1)'),
        ("get_list_or_404(Book, a=1)^", 'get_list_or_404(Book.objects.select_related("author"), a=1)'),
        ('Book.objects.select_related("shelf")^.first()', 'Book.objects.select_related("shelf", "author").first()'),
        ("x = (Book.objects.filter(a=1)^)  # why", 'x = (Book.objects.filter(a=1).select_related("author"))  # why'),
        (
            'Book.objects.select_related(\n    "a",\n    "b",  # why\n)^\n',
            'Book.objects.select_related(\n    "a",\n    "b",  # why\n    "author",\n)\n',
        ),
        (
            "x = (\n    Book.objects.filter(a=1)^  # why\n    .distinct()  # so\n)\n",
            'x = (\n    Book.objects.filter(a=1)  # why\n    .distinct()\n    .select_related("author")  # so\n)\n',
        ),
    ],
)
def test_a_relation_is_added_where_the_expression_is_still_a_queryset(marked, expected, columns):
    assert patches(marked, columns=columns)[0] == expected


@pytest.mark.parametrize(
    ("start", "newline", "encoding"),
    [("", "\r\n", "utf-8"), ("\ufeff", "\n", "utf-8"), ("# coding: latin-1\n", "\n", "latin-1")],
)
def test_a_file_keeps_its_encoding_and_its_line_ends(start, newline, encoding):
    source = f'{start}x = 1{newline}y = "é", Book.objects.filter()^{newline}'
    assert patches(source, encoding=encoding)[0] == source.replace("^", '.select_related("author")')


def test_an_iterator_is_given_the_chunk_size_that_a_prefetch_needs():
    assert patches("Book.objects.iterator()^", TAGS) == [
        'Book.objects.prefetch_related("tags").iterator(chunk_size=2000)'
    ]


def test_a_deferred_field_is_taken_out_of_defer():
    blurb = Step("Book", "shop.models", "blurb")
    assert patches('Book.objects.defer("a", "blurb")^', blurb, how="field", form="defer") == ['Book.objects.defer("a")']
    assert patches('Book.objects.defer("blurb")^', blurb, how="field", form="defer") == ["Book.objects.all()"]


def test_a_count_is_an_annotation_only_where_its_rows_can_come_from_no_other_query():
    counting = {"how": "count", "annotation": Annotation("tags")}
    sure = "def view():\n    books = Book.objects.all()^\n    return [b.tags.all().count() for b in books]\n"
    unsure = sure.replace("    books = ", "    if all:\n        books = ")

    annotated, prefetched = patches(sure, TAGS, **counting)

    assert annotated.startswith("from django.db.models import Count\n")
    assert "[b.tags_count for b in books]" in annotated
    assert 'prefetch_related("tags")' in prefetched
    assert patches(unsure, TAGS, **counting) == [unsure.replace("all()^", 'prefetch_related("tags")')]


def test_a_loader_comes_with_the_imports_that_it_lacks():
    source = '"""Views."""\n\nfrom sqlalchemy.orm import Session\n\nrow = session.get(models.Book, 1)^\n'
    assert patches(source, TAGS, orm="sqlalchemy") == [
        '"""Views."""\n\nfrom sqlalchemy.orm import Session, selectinload\nfrom shop.models import Book\n\n'
        "row = session.get(models.Book, 1, options=[selectinload(Book.tags)])\n"
    ]


def test_two_queries_on_a_line_with_no_column_are_not_guessed_between():
    with pytest.raises(Unwritable):
        patches("a, b = Book.objects.all()^, Book.objects.filter()", columns=False)


def test_a_name_from_a_trace_cannot_be_code():
    fact = '{"orm":"django","result":1,"how":"relation","step":{"model":"Book","module":"m","name":"%s"}}'
    assert read_row_loop(fact % "author").step.name == "author"
    assert read_row_loop(fact % 'a\\"); boom(\\"') is None


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Mapped, aliased, relationship", "Mapped, aliased, joinedload, relationship"),
        ("Session", "Session, joinedload"),
        ("(\n    Mapped,\n    aliased,\n)", "(\n    Mapped,\n    aliased,\n    joinedload,\n)"),
        ("relationship, Mapped", "joinedload, relationship, Mapped"),
    ],
)
def test_an_imported_name_goes_where_a_sorter_would_put_it(names, expected):
    source = f"from sqlalchemy.orm import {names}\nfrom shop.models import Book\nselect(Book)^\n"
    assert patches(source, orm="sqlalchemy")[0].startswith(f"from sqlalchemy.orm import {expected}\n")


def test_a_line_that_builds_the_queries_of_other_models_is_never_changed():
    with pytest.raises(Unwritable, match="serves other models too"):
        patches("self.model.objects.all()^", form="generic")


@pytest.mark.parametrize(
    ("given", "is_annotated"),
    [
        ("books = Book.objects.all()^\n    books = books.filter(a=1)[:5]", True),
        ("books = Book.objects.all()^\n    if q:\n        books = search(q)", False),
        ("books = search(q) if q else Book.objects.all()^", False),
    ],
)
def test_a_count_is_read_from_an_annotation_only_if_no_branch_brings_other_rows(given, is_annotated):
    source = f"def view(q):\n    {given}\n    return [book.tags.count() for book in books]\n"
    assert ("book.tags_count" in patches(source, TAGS, how="count", annotation=Annotation("tags"))[0]) == is_annotated


def test_a_grouped_statement_is_not_joined():
    [patch] = patches("select(Book)^.group_by(Book.id)", orm="sqlalchemy")
    assert "options(selectinload(Book.author))" in patch
