from django.contrib.auth.models import User
from django.shortcuts import render
from django.urls import path


def users(request):
    return render(request, "users.html", {"users": User.objects.all()})


urlpatterns = [path("users/", users)]
