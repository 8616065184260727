"""`tabmate trace` and `tabmate check` as real processes."""

import os
import subprocess

from tests.support.commands import TABMATE


def run_tabmate(*arguments, cwd=None, **variables):
    environment = os.environ | {name.upper(): str(value) for name, value in variables.items()}
    command = [*TABMATE, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
