"""What every benchmark stands on: the Redis that `tabmate up` runs, the scripted model, and a place for processes."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tabmate.runtime.connection import private_socket
from tabmate_cli.private_redis import private_redis
from tests.support.processes import Processes
from tests.support.waiting import accepts


@contextmanager
def rig(python: str = sys.executable, **settings: object) -> Iterator[Processes]:
    """`python` runs Tabmate's services, and so decides which checkout is measured."""
    with (
        tempfile.TemporaryDirectory() as folder,
        private_redis(Path(folder)) as private,
        Processes(folder, python, **{"redis_url": private.url, "memory_enabled": False, **settings}) as processes,
    ):
        processes.redis = processes.start(*private.command)
        processes.wait_for(processes.redis, lambda: accepts(private_socket(Path(folder))))
        processes.provider()
        yield processes
