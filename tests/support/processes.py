"""Tabmate's services as real processes, which a test or a benchmark may kill."""

import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

from tabmate.runtime.ports import claimable_port
from tabmate_cli.env_file import setting_names
from tests.support.client import Client
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]


class Processes:
    """Each writes its log to a file in `folder`. All are killed when the block ends."""

    def __init__(self, folder, python=sys.executable, **settings):
        self.folder, self.python, self.settings = Path(folder), python, settings
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def start(self, *command, **settings):
        ours = setting_names()
        env = {name: value for name, value in os.environ.items() if name.upper() not in ours}
        env["PYTHONPATH"] = str(ROOT)
        env |= {name.upper(): str(value) for name, value in (self.settings | settings).items()}
        log = self.folder / f"process-{len(self.started)}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                command, env=env, cwd=self.folder, stdout=file, stderr=file, start_new_session=True
            )
        process.log = log
        self.started.append(process)
        return process

    def serve(self, service, *arguments, **settings):
        return self.start(self.python, "-m", "tabmate_cli", "serve", service, *arguments, **settings)

    def workers(self, count=1, service="llm-worker", **settings):
        """Started together, and returned once they all run."""
        workers = [self.serve(service, **settings) for _ in range(count)]
        for worker in workers:
            self.wait_for(worker, lambda worker=worker: "Worker started" in worker.log.read_text())
        return workers

    def gateway(self, port=0, **settings):
        """Returned once it is ready, with a `client` of its own."""
        port = claimable_port("127.0.0.1", port)
        gateway = self.serve("gateway", "--port", str(port), **settings)
        gateway.client = Client(f"http://127.0.0.1:{port}")
        self.wait_for(gateway, lambda: answers(f"{gateway.client.url}/readyz"))
        return gateway

    def provider(self):
        """The scripted model in a process of its own, made the one that later services use."""
        provider = self.start(sys.executable, "-m", "tests.support.provider")
        self.settings["openai_api_base"] = self.wait_for(provider, lambda: provider.log.read_text().strip())
        return provider

    def wait_for(self, process, probe):
        def alive_and_ready():
            assert process.poll() is None, process.log.read_text()
            return probe()

        return wait_until(alive_and_ready)


def answers(url):
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError as error:
        getattr(error, "close", lambda: None)()
        return False
