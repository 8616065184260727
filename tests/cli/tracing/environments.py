"""The apps of the tests that download, and environments for them that have neither pip nor Tabmate."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

APPS = Path(__file__).parent / "apps"

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node and npm")


def environment(folder, *packages):
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", folder, *packages], check=True)
    return folder / "bin"
