"""A real MariaDB for the tests."""

import shutil
import signal
import subprocess
from contextlib import contextmanager

from tests.support.postgres import OWNER, free_port, listens, owned_folder, running
from tests.support.waiting import wait_until


@contextmanager
def run_mariadb():
    """Gives the URL of an empty database, or None where its programs are missing."""
    server = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not server:
        yield None
        return
    with owned_folder() as folder:
        options, port = ["--no-defaults", f"--datadir={folder}", "--innodb-log-file-size=8M"], free_port()
        setup = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True, cwd=folder, **OWNER)
        (folder / "shop").mkdir()
        if OWNER:
            shutil.chown(folder / "shop", **OWNER)
        address = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with running([server, *options, *address], folder, stop=signal.SIGKILL):
            wait_until(lambda: listens(port))
            yield f"mysql://root@127.0.0.1:{port}/shop"
