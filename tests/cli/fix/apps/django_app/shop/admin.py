from django.contrib import admin

from shop.models import Book


@admin.register(Book)  # admin/shop/book/
class BookAdmin(admin.ModelAdmin):
    list_display = ("title", "written_by")

    def written_by(self, book):
        return book.author.name
