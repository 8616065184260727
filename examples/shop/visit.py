"""Stands for the shop's tests, in `tabmate check -- python -m examples.shop.visit`. It opens two pages."""

from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi.testclient import TestClient

from examples.shop.app import create_app

with TemporaryDirectory() as folder, TestClient(create_app("http://testserver", Path(folder), None)) as client:
    for page in ("/", "/orders"):
        client.get(page).raise_for_status()
