"""Each view makes several like queries, and none is an N+1."""

import pickle

from django.db.models import Prefetch

from shop import queries
from shop.models import Author, Book, Review


def separate_gets(request):
    def name(key):
        return Author.objects.get(id=key).name

    return [len(Book.objects.all()), name(1), name(2), name(3)]


def a_few_keys(request):
    books = list(Book.objects.all())
    return [len(books), *(Author.objects.get(id=key).name for key in (1, 2, 3))]


def single_object(request):
    book = Book.objects.all()[0]
    return [book.author.country.name, len(book.tags.all()), len(book.tags.all()), book.review_set.count()]


def first_of_many(request):
    first, *_ = Book.objects.all()
    return [first.author.name, len(first.tags.all())]


def eager(request):
    good = Prefetch("review_set", Review.objects.filter(stars=5))
    books = Book.objects.select_related("author__country").prefetch_related("tags", "author__books__tags", good)
    return [(book.author.country.name, book.tags.count(), len(book.review_set.all())) for book in books]


def known_parent(request):
    return [book.author.name for author in Author.objects.prefetch_related("books") for book in author.books.all()]


def titles(request):
    return [book.title for book in queries.catalogue()]


def pickled(request):
    return [b"tabmate" in pickle.dumps(Book.objects.prefetch_related("tags"))]
