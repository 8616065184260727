import json

import pytest

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.runtime.settings import Settings


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "agent").mkdir()
    return path


@pytest.fixture
def load(folder):
    """Loads a folder whose manifest has the three fields that it must, and those given."""

    def load(settings=None, /, **fields):
        (folder / "manifest.json").write_text(json.dumps({"id": "a", "name": "A", "welcomeMessage": "Hi", **fields}))
        return load_agent_folder(Settings(agent_dir=folder, **settings or {}))

    return load
