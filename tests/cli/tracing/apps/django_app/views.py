from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from rest_framework.generics import ListAPIView
from rest_framework.serializers import ModelSerializer


def users(request):
    return render(request, "users.html", {"users": User.objects.all()})


async def counts(request):
    return HttpResponse([(user.username, await user.groups.acount()) async for user in User.objects.all()])


class UserSerializer(ModelSerializer):
    class Meta:
        model = User
        fields = ("username", "groups")


urlpatterns = [
    path("users/", users),
    path("counts/", counts),
    path("api/", ListAPIView.as_view(queryset=User.objects.all(), serializer_class=UserSerializer)),
]
