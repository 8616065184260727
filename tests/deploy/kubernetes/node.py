"""Stands in for the kubelet: it runs a pod's command as a plain process, with that pod's environment and no other.

Only what a container would give it is changed. A port becomes a free one, a mount a folder, and a Service 127.0.0.1.
"""

import base64
import json
import re
import subprocess
import sys
from pathlib import Path

from tabmate_cli.private_redis import redis_server
from tests.support.processes import answers
from tests.support.redis_servers import free_port


class Pod:
    def __init__(self, namespace, processes, manifest, services):
        """`services` has the real address for each `name:port` of a Service."""
        self.name, self._spec = manifest["metadata"]["name"], manifest["spec"]
        self._namespace, self._processes = namespace, processes
        [self._container] = self._spec["containers"]
        [port] = self._container["ports"]
        self.port = free_port()
        self._port_name = port["name"]
        self._stand_ins = {**services, str(port["containerPort"]): str(self.port), **self._mount()}
        self._env = {"PATH": f"{Path(sys.executable).parent}:{Path(redis_server()).parent}:/usr/bin:/bin"}
        for variable in self._container["env"]:
            self._env[variable["name"]] = self._value(variable)
        self.process = processes.start(*self._command(self._container["command"]))

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def execute(self, *command):
        return subprocess.run(self._command(command), capture_output=True, text=True, check=False)

    def wait_until_ready(self):
        """Until each of its probes has passed. The API server is then told so."""
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            if probe := self._container.get(kind):
                self._processes.wait_for(self.process, lambda probe=probe: self._passes(probe))
        status = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
        self._namespace.kubectl("patch", "pod", self.name, "--subresource", "status", "--patch", json.dumps(status))

    def terminate(self):
        if hook := self._container.get("lifecycle"):
            assert self.execute(*hook["preStop"]["exec"]["command"]).returncode == 0
        self.process.terminate()

    def wait_until_stopped(self):
        self.process.wait(self._spec["terminationGracePeriodSeconds"])

    def _passes(self, probe):
        if "exec" in probe:
            return self.execute(*probe["exec"]["command"]).returncode == 0
        assert probe["httpGet"]["port"] == self._port_name
        return answers(self.url + probe["httpGet"]["path"])

    def _command(self, words):
        folder = self._stand_ins.get(self._container.get("workingDir"), self._processes.folder)
        variables = [f"{name}={value}" for name, value in self._env.items()]
        return ["env", "--ignore-environment", f"--chdir={folder}", *variables, *map(self._expanded, words)]

    def _value(self, variable):
        if "value" in variable:
            return self._expanded(variable["value"])
        if reference := variable["valueFrom"].get("secretKeyRef"):
            return base64.b64decode(self._namespace.get("secret", reference["name"])["data"][reference["key"]]).decode()
        return {"status.podIP": "127.0.0.1"}[variable["valueFrom"]["fieldRef"]["fieldPath"]]

    def _expanded(self, text):
        names = "|".join(map(re.escape, self._stand_ins))
        text = re.sub(rf"(?<![\w/])({names})\b", lambda found: self._stand_ins[found[0]], text)
        return re.sub(r"\$\$|\$\((\w+)\)", lambda found: self._env.get(found[1], found[0]) if found[1] else "$", text)

    def _mount(self):
        volumes = {volume["name"]: volume for volume in self._spec["volumes"]}
        folders = {}
        for mount in self._container["volumeMounts"]:
            folder = self._processes.folder / self.name / mount["name"]
            folder.mkdir(parents=True)
            if source := volumes[mount["name"]].get("configMap"):
                self._project(source, folder)
            folders[mount["mountPath"]] = str(folder)
        return folders

    def _project(self, source, folder):
        """In the kubelet's layout: the files are in a hidden folder, behind two links."""
        data, hidden = self._namespace.get("configmap", source["name"])["binaryData"], folder / "..2026_01_01"
        for item in source["items"]:
            file = hidden / item["path"]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(base64.b64decode(data[item["key"]]))
            file.chmod(source["defaultMode"])
        (folder / "..data").symlink_to(hidden.name)
        for entry in hidden.iterdir():
            (folder / entry.name).symlink_to(f"..data/{entry.name}")
