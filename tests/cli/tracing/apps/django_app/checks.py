from django.contrib.auth.models import User
from django.test import TestCase


class Users(TestCase):
    def test_they_are_listed(self):
        for number in range(30):
            User.objects.create(username=f"user{number}")
        self.assertContains(self.client.get("/users/"), "user29")
