"""The app's tests: one for each page, with three rows."""

from django.contrib.auth.models import User
from django.test import TestCase

from shop.models import Author, Book, Country, Note, Portrait, Review, Tag
from shop.urls import PAGES


class Pages(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.user = User.objects.create(username="root", is_staff=True, is_superuser=True)
        everything = Tag.objects.create(name="all")
        for number in range(3):
            author = Author.objects.create(name=f"a{number}", country=Country.objects.create(name=f"c{number}"))
            book = Book.objects.create(title=f"b{number}", blurb=f"about b{number}", author=author)
            book.tags.add(everything, Tag.objects.create(name=f"t{number}"))
            Review.objects.bulk_create(Review(book=book, stars=5) for _ in range(number))
            Portrait.objects.create(author=author)
            Note.objects.create(about=book)


def opening(page):
    def test(self):
        self.client.force_login(self.user)
        response = self.client.get(f"/{page}")
        assert response.status_code == 200
        assert b"true" not in response.getvalue() or page != "pickled"

    return test


for page in PAGES:
    setattr(Pages, "test_" + page.split("/")[0], opening(page))
