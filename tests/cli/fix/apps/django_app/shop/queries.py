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


class Listing:
    """For any model."""

    model = None

    def query(self):
        return self.model.objects.all()

    def rows(self):
        return list(self.query())


def everything(model):
    return model.objects.order_by("id")
