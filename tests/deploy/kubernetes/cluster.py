"""Helm, and a real Kubernetes control plane on loopback. It has no node, so its pods stay pending."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import yaml

from tests.deploy.programs import from_conda_forge
from tests.support.processes import ROOT
from tests.support.redis_servers import free_port, self_signed
from tests.support.waiting import wait_until

CHART = ROOT / "deploy/helm"
_PACKAGES = ["kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "kubernetes-helm 4.*", "etcd"]


def programs():
    return from_conda_forge("kubernetes-1.34", _PACKAGES)


class Refused(Exception):
    """With what the program said."""


def run(program, *arguments, stdin=None, kubeconfig=os.devnull):
    env = {"KUBECONFIG": str(kubeconfig), "HOME": str(Path.cwd())}  # never the developer's own cluster
    command = [programs() / program, *arguments]
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refused(done.stderr)
    return done.stdout


def render(values, chart=CHART, release="tabmate"):
    """The chart's objects, by kind and name. `values` is YAML."""
    rendered = yaml.safe_load_all(run("helm", "template", release, chart, "--values", "-", stdin=values))
    return {(one["kind"], one["metadata"]["name"]): one for one in rendered if one}


def start_control_plane(processes):
    """Returns its kubeconfig."""
    folder, token = processes.folder, secrets.token_hex()
    etcd, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    pem, kubeconfig = self_signed(folder / "key-and-certificate.pem"), folder / "kubeconfig"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    config = {
        "clusters": [
            {"name": "test", "cluster": {"server": f"https://127.0.0.1:{port}", "certificate-authority": pem}}
        ],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    kubeconfig.write_text(json.dumps(config, default=str))

    def start(program, **flags):
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        return processes.start(programs() / program, *arguments)

    def is_ready():
        try:
            return run("kubectl", "get", "--raw", "/readyz", kubeconfig=kubeconfig)
        except Refused:
            return False

    start("etcd", data_dir="etcd", listen_client_urls=etcd, advertise_client_urls=etcd, listen_peer_urls=peers)
    api_server = start(
        "kube-apiserver",
        etcd_servers=etcd,
        bind_address="127.0.0.1",
        advertise_address="127.0.0.1",
        endpoint_reconciler_type="none",  # it refuses a loopback address
        secure_port=port,
        tls_cert_file=pem,
        tls_private_key_file=pem,
        token_auth_file="tokens.csv",
        authorization_mode="RBAC",
        service_account_issuer="https://kubernetes.default.svc",
        service_account_key_file=pem,
        service_account_signing_key_file=pem,
        service_cluster_ip_range="10.96.0.0/24",
    )
    processes.wait_for(api_server, lambda: "Serving securely" in api_server.log.read_text() and is_ready())
    controllers = "deployment,replicaset,statefulset,disruption,serviceaccount"
    start("kube-controller-manager", kubeconfig=kubeconfig, controllers=controllers, leader_elect=False, secure_port=0)
    return kubeconfig


class Namespace:
    """One that enforces the restricted pod security level."""

    def __init__(self, kubeconfig):
        self.name, self._kubeconfig = f"test-{secrets.token_hex(4)}", kubeconfig
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name, "labels": labels}})

    def kubectl(self, *arguments, stdin=None):
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin, kubeconfig=self._kubeconfig)

    def create(self, manifest):
        self.kubectl("create", "--filename", "-", stdin=json.dumps(manifest))

    def get(self, *arguments):
        found = json.loads(self.kubectl("get", *arguments, "--output", "json"))
        return found.get("items", found)

    def install(self, values, chart=CHART):
        command = ["upgrade", "--install", "tabmate", chart, "--namespace", self.name, "--values", "-"]
        return run("helm", *command, stdin=values, kubeconfig=self._kubeconfig)

    def pods(self, count):
        """Once the controllers have made that many, which they can only if the API server admits each."""

        def all_made():
            pods = self.get("pods")
            return len(pods) == count and pods

        return wait_until(all_made)

    def evict(self, pod_name):
        """As `kubectl drain` does it. Raises Refused if a disruption budget forbids it."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod_name}}
        path = f"/api/v1/namespaces/{self.name}/pods/{pod_name}/eviction"
        self.kubectl("create", "--raw", path, "--filename", "-", stdin=json.dumps(eviction))


def component(pod):
    return pod["metadata"]["labels"]["app.kubernetes.io/component"]
