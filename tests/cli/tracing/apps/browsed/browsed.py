"""The same pages in three frameworks. Each compresses them, and Django's cache stores them."""

import gzip
import sys

import django
import fastapi
import flask
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.management import execute_from_command_line
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, HttpResponseRedirect, JsonResponse
from django.urls import path
from starlette.middleware.gzip import GZipMiddleware

PAGE = "<!doctype html><title>Order</title>" + "<p>Tea</p>" * 100
FORBIDDING = {"Content-Security-Policy": "script-src 'nonce-abc'"}
SHARED = {"Access-Control-Allow-Origin": "http://localhost:5173", "Server-Timing": "db;dur=3"}

MIDDLEWARE = ["cache.UpdateCacheMiddleware", "gzip.GZipMiddleware", "http.ConditionalGetMiddleware"]
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="test",
    MIDDLEWARE=[f"django.middleware.{name}" for name in (*MIDDLEWARE, "cache.FetchFromCacheMiddleware")],
)
django.setup()
urlpatterns = [
    path("orders/<int:number>", lambda request, number: HttpResponse(PAGE)),
    path("data", lambda request: JsonResponse({}, headers=SHARED)),
    path("save", lambda request: HttpResponseRedirect("/orders/1")),
    path("strict", lambda request: HttpResponse(PAGE, headers=FORBIDDING)),
]
django_wsgi, django_asgi = get_wsgi_application(), get_asgi_application()

flask_app = flask.Flask(__name__)
flask_app.get("/orders/<int:number>", endpoint="order")(
    lambda number: (gzip.compress(PAGE.encode()), {"Content-Encoding": "gzip"})
)
flask_app.get("/data", endpoint="data")(lambda: ({}, SHARED))
flask_app.get("/save", endpoint="save")(lambda: flask.redirect("/orders/1"))
flask_app.get("/strict", endpoint="strict")(lambda: (PAGE, FORBIDDING))

fastapi_app = fastapi.FastAPI()
fastapi_app.get("/orders/{number}")(lambda number: fastapi.responses.HTMLResponse(PAGE))
fastapi_app.get("/data")(lambda: fastapi.responses.JSONResponse({}, headers=SHARED))
fastapi_app.get("/save")(lambda: fastapi.responses.RedirectResponse("/orders/1", 302))
fastapi_app.get("/strict")(lambda: fastapi.responses.HTMLResponse(PAGE, headers=FORBIDDING))
wrapped_fastapi_app = GZipMiddleware(fastapi_app)

if __name__ == "__main__":
    execute_from_command_line(sys.argv)
