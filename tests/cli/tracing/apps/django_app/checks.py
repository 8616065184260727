from django.contrib.auth.models import User
from django.test import TestCase


class Users(TestCase):
    def setUp(self):
        for number in range(30):
            User.objects.create(username=f"user{number}")

    def test_page(self):
        self.assertContains(self.client.get("/users/"), "user29")

    def test_others(self):
        self.assertContains(self.client.get("/counts/"), "user29")
        self.assertContains(self.client.get("/api/"), "user29")
