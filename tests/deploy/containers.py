"""Stands in for the Docker engine: it runs what Compose makes of `compose.yaml` as plain processes.

Only what a container would give them is changed. A port becomes a free one, a mount a path, and a host 127.0.0.1.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tabmate_cli.private_redis import redis_server
from tests.deploy.programs import from_conda_forge
from tests.support.processes import ROOT
from tests.support.redis_servers import free_port


def compose_services(edit=lambda text: text, **shell):
    """As Compose reads them in the current folder, with these variables in the shell."""
    Path("compose.yaml").write_text(edit((ROOT / "compose.yaml").read_text()))
    compose = from_conda_forge("docker-compose", ["docker-compose"]) / "docker-compose"
    command = [compose, "config", "--format", "json"]
    printed = subprocess.check_output(command, env={"HOME": str(Path.cwd()), **shell}, text=True)
    return json.loads(printed.replace("$$", "$"))["services"]  # it prints a file that it could read again


class Containers:
    def __init__(self, processes, services):
        self._processes, self._services = processes, services
        self.redis_port, self.gateway_port = free_port(), free_port()
        self._metrics_ports = {name: free_port() for name in services}
        for volume in ("password", "data"):
            (processes.folder / volume).mkdir(exist_ok=True)

    def start(self, service):
        return self._processes.start(*self._command(service, self._services[service]["command"]))

    def start_healthy(self, *services):
        started = {service: self.start(service) for service in services}
        for service, process in started.items():
            self._processes.wait_for(process, lambda service=service: self._is_healthy(service))
        return list(started.values())

    def execute(self, service, *command, stdin=None):
        return subprocess.run(self._command(service, command), input=stdin, capture_output=True, check=False)

    def _is_healthy(self, service):
        kind, *words = self._services[service]["healthcheck"]["test"]
        return self.execute(service, *(["sh", "-c"] if kind == "CMD-SHELL" else []), *words).returncode == 0

    def _command(self, service, words):
        folder = self._processes.folder / service
        mounts = {one["target"]: one["source"] for one in self._services[service]["volumes"] if one["type"] == "bind"}
        stand_ins = {
            **mounts,
            "/opt/tabmate/bin": f"{Path(sys.executable).parent}",
            "/opt/compose": f"{folder}",
            "/usr/local/bin": f"{Path(redis_server()).parent}",
            "/home/tabmate": f"{folder}",
            "/run/tabmate": f"{self._processes.folder}/password",
            "/tmp/not-needed": f"{folder}/not-needed",
            "/data": f"{self._processes.folder}/data",
            "@redis:6379": f"@127.0.0.1:{self.redis_port}",
            "redis-server -": f"redis-server - --bind 127.0.0.1 --port {self.redis_port}",
            "redis-cli": f"redis-cli -p {self.redis_port}",
            "8000": f"{self.gateway_port}",
            "9100": f"{self._metrics_ports[service]}",
        }

        def outside(text):
            pattern = rf"(?<!\d)({'|'.join(map(re.escape, stand_ins))})(?!\d)"
            return "127.0.0.1" if text == "0.0.0.0" else re.sub(pattern, lambda found: stand_ins[found[0]], text)

        if not folder.exists():
            folder.mkdir()
            wrapper = Path(shutil.copy(ROOT / "deploy/compose/tabmate", folder))
            wrapper.write_text(outside(wrapper.read_text()))
        env = {"PATH": "/opt/tabmate/bin:/usr/local/bin:/usr/bin:/bin", "HOME": "/home/tabmate"}
        env |= {name: value for name, value in self._services[service].get("environment", {}).items() if value}
        variables = [f"{name}={outside(value)}" for name, value in env.items()]
        return ["env", "--ignore-environment", f"--chdir={folder}", *variables, *map(outside, words)]
