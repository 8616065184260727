from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.db import models


class Country(models.Model):
    name = models.TextField()


class Author(models.Model):
    name = models.TextField()
    country = models.ForeignKey(Country, models.CASCADE)


class Portrait(models.Model):
    author = models.OneToOneField(Author, models.CASCADE)


class Tag(models.Model):
    name = models.TextField()


class Fresh(models.query.ModelIterable):
    """Yields the rows of another query, as a polymorphic queryset does."""

    def __iter__(self):
        yield from self.queryset.model.objects.filter(id__in=list(self.queryset.values_list("id", flat=True)))


class Exchanging(models.QuerySet):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._iterable_class = Fresh

    def _clone(self):
        return super()._clone()


class InPrint(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(in_print=True)

    def by_title(self):
        return self.order_by("title")  # manager


class Book(models.Model):
    title = models.TextField()
    blurb = models.TextField()
    in_print = models.BooleanField(default=True)
    author = models.ForeignKey(Author, models.CASCADE, related_name="books")
    tags = models.ManyToManyField(Tag)

    objects = models.Manager()
    available = InPrint()
    exchanging = Exchanging.as_manager()

    class Meta:
        ordering = ("-title",)

    def review_count(self):
        return self.review_set.count()


class Review(models.Model):
    book = models.ForeignKey(Book, models.CASCADE)
    stars = models.IntegerField()


class Note(models.Model):
    content_type = models.ForeignKey(ContentType, models.CASCADE)
    object_id = models.IntegerField()
    about = GenericForeignKey()
