import inspect

from django.contrib import admin
from django.http import JsonResponse
from django.urls import path

from shop import api, healthy, loops


def as_json(view):
    def respond(request):
        response = view(request)
        return JsonResponse(response, safe=False) if isinstance(response, list) else response

    return respond


urlpatterns = [
    path(name, as_json(view))
    for module in (healthy, loops)
    for name, view in inspect.getmembers(module, inspect.isfunction)
    if view.__module__ == module.__name__
]
urlpatterns += [path("listed", loops.Listed.as_view()), path("api", api.Books.as_view())]
PAGES = [*(str(one.pattern) for one in urlpatterns), "admin/shop/book/"]
urlpatterns.append(path("admin/", admin.site.urls))
