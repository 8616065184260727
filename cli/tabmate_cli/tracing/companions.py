"""A process that serves the app on loopback, and lives as long as the process that started it."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

_GRACE_SECONDS = 3  # the app's workers may still be sending


def start(module: str, order: Mapping[str, object]) -> str:
    """Run the module, which reads `order`, `listener` and `app` as JSON, and forks. Returns its origin."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        subprocess.run(
            [sys.executable, "-I", "-m", module],
            input=json.dumps({**order, "listener": listener.fileno(), "app": os.getpid()}).encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C is for the app, whose last spans come after it
            check=True,
        )
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


def detach() -> None:
    """Once it is ready to serve. It is then no child of the app's, which may wait for all of its children."""
    if os.fork():
        os._exit(0)


def wait_for_end(app: int) -> None:
    with suppress(ProcessLookupError):
        while True:
            with suppress(PermissionError):  # it has changed its user
                os.kill(app, 0)
            time.sleep(1)
    time.sleep(_GRACE_SECONDS)
