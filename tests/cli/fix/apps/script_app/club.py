"""An app and its tests in one script. Its names are random, and several of its loops cannot be mended unnoticed."""

import io
import unittest
from uuid import uuid4

import django
from django.conf import settings
from django.db import connection, models
from django.http import FileResponse, HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import get_list_or_404
from django.test import Client
from django.urls import path

DATABASE = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
settings.configure(SECRET_KEY="test", ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], DATABASES={"default": DATABASE})
django.setup()


class Named(models.Model):
    name = models.CharField(max_length=40, default=lambda: uuid4().hex)

    class Meta:
        abstract = True
        app_label = "club"


class Team(Named):
    points = models.IntegerField(default=0)


class Player(Named):
    team = models.ForeignKey(Team, models.CASCADE)


class Present(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(has_left=False)


class Coach(Named):
    team = models.ForeignKey(Team, models.CASCADE)
    has_left = models.BooleanField(default=False)

    present = Present()
    objects = models.Manager()


def names(rows):
    return JsonResponse({"teams": [row.team.name for row in rows]})


def points_after_a_win(players):
    Team.objects.update(points=models.F("points") + 1)
    return [str(player.team.points) for player in players]


def plain(request):
    return names(Player.objects.all())


def coaches(request):
    return names(get_list_or_404(Coach))


def locked(request):
    return names(Player.objects.select_for_update())


def reordered(request):
    """As a planner may, once there is a join."""
    players = Player.objects.all()  # reordered
    return names(list(players)[:: -1 if players.query.select_related else 1])


def header(request):
    return HttpResponse(headers={"X-Points": points_after_a_win(list(Player.objects.all()))[0]})


def download(request):
    return FileResponse(io.BytesIO(" ".join(points_after_a_win(list(Player.objects.all()))).encode()))


def stream(request):
    return StreamingHttpResponse(points_after_a_win(list(Player.objects.all())))


PAGES = plain, coaches, locked, reordered, header, download, stream
urlpatterns = [path(page.__name__, page) for page in PAGES]


class Pages(unittest.TestCase):
    def setUp(self):
        Team.objects.update(points=0)

    def visit(self, page):
        assert Client().get(f"/{page}").status_code == 200


for page in PAGES:
    setattr(Pages, f"test_{page.__name__}", lambda self, page=page: self.visit(page.__name__))

with connection.schema_editor() as editor:
    for model in (Team, Player, Coach):
        editor.create_model(model)
for _ in range(3):
    team = Team.objects.create()
    Player.objects.create(team=team)
    Coach.objects.create(team=team)
unittest.main()
