"""The shop's own tests, on a database of three orders. They pass with the N+1 and without it."""

import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi.testclient import TestClient

from examples.shop.app import create_app
from examples.shop.database import create_database


class Pages(unittest.TestCase):
    def setUp(self) -> None:
        engine = create_database(Path(self.enterContext(TemporaryDirectory()), "shop.db"), orders=3)
        self.addCleanup(engine.dispose)
        self.client = self.enterContext(TestClient(create_app("http://testserver", engine)))

    def test_the_first_page_lists_the_coffees(self) -> None:
        assert "Yirgacheffe" in self.client.get("/").text

    def test_the_orders_page_lists_each_order(self) -> None:
        assert self.client.get("/orders").text.count("<td>#") == 3
