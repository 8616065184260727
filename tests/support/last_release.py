"""The code of release 0.1.0, taken from git, to store what this one must read."""

import io
import subprocess
import tarfile
from pathlib import Path

COMMIT = "07238dc"
_ROOT = Path(__file__).parents[2]


def is_available():
    """A shallow clone or a source archive lacks it."""
    try:
        found = subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=_ROOT, capture_output=True, check=False)
    except FileNotFoundError:
        return False
    return found.returncode == 0


def unpack(folder):
    """Write it into `folder`. Returns the PYTHONPATH under which this environment's Python runs it."""
    folder = Path(folder)
    command = ["git", "archive", COMMIT, "shared", "services", "cli"]
    archive = subprocess.run(command, cwd=_ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return ":".join(map(str, [folder / "shared", folder / "cli", *(folder / "services").iterdir()]))
