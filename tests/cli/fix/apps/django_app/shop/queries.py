from shop.models import Book


def shelf():
    books = (
        Book.objects.filter(in_print=True)  # helper
        # The newest come first.
        .order_by("-id")
    )
    return books[:10]


def catalogue():
    return Book.objects.all()  # shared
