"""Django on SQLite in memory, where a query costs the least. It is called through WSGI, with no server."""

import io
from pathlib import Path

import django
from django.conf import settings
from turns import take_turns

settings.configure(
    ALLOWED_HOSTS=["*"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["django.contrib.contenttypes"],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
    ],
    ROOT_URLCONF=__name__,
    SECRET_KEY="none",
    TEMPLATES=[
        {"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [Path(__file__).parent / "templates"]}
    ],
)
django.setup()

from django.core.handlers.wsgi import WSGIHandler  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.shortcuts import render  # noqa: E402
from django.urls import path  # noqa: E402

ROWS = 1000


class Customer(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)

    class Meta:
        app_label = "shop"


def orders(request, count):
    """One query for the orders, and one for each order's customer."""
    return render(request, "orders.html", {"orders": Order.objects.all()[:count]})


def statements(request, count):
    with connection.cursor() as cursor:
        for number in range(count):
            cursor.execute("SELECT name FROM shop_customer WHERE id = %s", [number % ROWS + 1])
            cursor.fetchone()
    return HttpResponse()


urlpatterns = [path("orders/<int:count>", orders), path("statements/<int:count>", statements)]
application = WSGIHandler()


def get(page):
    def start_response(status, _headers, _error=None):
        assert status == "200 OK"

    request = {"REQUEST_METHOD": "GET", "PATH_INFO": page, "HTTP_HOST": "localhost"}
    browser = {"HTTP_ACCEPT": "text/html", "HTTP_SEC_FETCH_DEST": "document", "HTTP_SEC_FETCH_SITE": "same-origin"}
    server = {"SERVER_NAME": "localhost", "SERVER_PORT": "80", "wsgi.url_scheme": "http", "wsgi.input": io.BytesIO()}
    response = application(request | browser | server, start_response)
    b"".join(response)
    response.close()


with connection.schema_editor() as editor:
    editor.create_model(Customer)
    editor.create_model(Order)
customers = Customer.objects.bulk_create(Customer(name=f"Customer {number}") for number in range(ROWS))
Order.objects.bulk_create(Order(customer=customer) for customer in customers)
take_turns(get)
