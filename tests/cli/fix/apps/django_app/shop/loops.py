"""Each view has a loop. A comment with its name marks the line to change."""

import secrets

from django.core.paginator import Paginator
from django.db import connection
from django.db.models import prefetch_related_objects
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.generic import ListView

from shop import queries
from shop.models import Author, Book, Country, Note, Review, Tag


def plain(request):
    books = Book.objects.all()  # plain
    return [secrets.token_urlsafe(), timezone.now(), *(book.author.name for book in books)]


def nested(request):
    authors = Author.objects.order_by("id")  # nested
    return [(one.country.name, [tag.name for book in one.books.all() for tag in book.tags.all()]) for one in authors]


def joined(request):
    books = Book.objects.all()
    books = books.select_related("author")  # joined
    return [book.author.country.name for book in books]


def reverse(request):
    return [author.portrait.id for author in Author.objects.order_by("id")]  # reverse


def generic(request):
    return [note.about.id for note in Note.objects.order_by("id")]  # generic


def helper(request):
    return [book.author.name for book in queries.shelf()]


def manager(request):
    return [book.author.name for book in Book.available.by_title()]


def base_query(request):
    return [book.author.name for book in Book.available.all()]  # base_query


def shared(request):
    return [[tag.name for tag in book.tags.all()] for book in queries.catalogue()]


def paginated(request):
    page = Paginator(Book.objects.all(), 10).page(1)  # paginated
    return render(request, "books.html", {"object_list": page})


def prefetch_call(request):
    books = list(Book.objects.all())
    prefetch_related_objects(books, "author")  # prefetch_call
    return [(book.author.name, len(book.tags.all())) for book in books]


def one_object(request):
    tag = get_object_or_404(Tag, name="all")  # one_object
    return render(request, "tag.html", {"tag": tag})


def deferred(request):
    return [book.blurb for book in Book.objects.only("title")]  # deferred


def counted(request):
    books = Book.objects.all()  # counted
    return [(book.title, book.review_set.count(), book.tags.count()) for book in books]


def counted_elsewhere(request):
    return [book.review_count() for book in Book.objects.all()]  # counted_elsewhere


def exists(request):
    return [book.review_set.exists() for book in Book.objects.all()]  # exists


def streamed(request):
    books = Book.objects.iterator()  # streamed
    return StreamingHttpResponse(book.author.name for book in books)


class Listed(ListView):  # listed
    model = Book
    template_name = "books.html"


class BookListing(queries.Listing):  # inherited
    model = Book


def inherited(request):
    return [book.author.name for book in BookListing().rows()]


def any_model(request):
    return [book.author.name for book in queries.everything(Book)]  # any_model


def exchanged(request):
    return [len(book.tags.all()) for book in Book.exchanging.filter(in_print=True)]  # exchanged


def sliced(request):
    return [len(book.tags.all()[:5]) for book in Book.objects.all()]  # sliced


def bypassed(request):
    books = Book.objects.prefetch_related("review_set")  # bypassed
    return [len(book.review_set.filter(stars=5)) for book in books]


def written(request):
    for book in Book.objects.all():
        Review.objects.create(book=book, stars=1)  # written
    return []


def written_raw(request):
    for book in Book.objects.all():
        connection.cursor().execute("UPDATE shop_book SET blurb = '' WHERE id = %s", [book.id])  # written_raw
    return []


def invariant(request):
    return [(book.title, Country.objects.count()) for book in Book.objects.all()]  # invariant


def by_key(request):
    keys = Book.objects.values_list("author_id", flat=True)
    return [Author.objects.get(id=key).name for key in keys]  # by_key


def partly(request):
    books = Book.objects.all()  # partly
    return [(Review.objects.filter(book=book).count(), book.author.name) for book in books]


def lazily(request):
    def reviews(book):
        return Review.objects.filter(book=book)  # lazily

    return [len(reviews(book)) for book in Book.objects.all()]


def stale(request):
    """Loaded with the books, the authors would lack the change that comes after."""
    books = list(Book.objects.all())  # stale
    Author.objects.update(name="renamed")
    return [book.author.name for book in books]
