"""The chart in a real API server, under the restricted pod security level."""

import random

import pytest

from tests.deploy.kubernetes.cluster import Refused, component
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.kubernetes, pytest.mark.timeout(600)]  # the first test downloads the programs

SERVICES = ["gateway", "interactions", "llm-worker", "transcriber"]

OUTSIDE_REDIS_AND_LOCAL_MODEL = """
settings: {ALLOW_ANONYMOUS: true}
secrets: [{name: REDIS_URL, secret: redis, key: url}]
agent: {volume: {persistentVolumeClaim: {claimName: agent}}}
pods:
  imagePullSecrets: [{name: registry}]
  nodeSelector: {pool: copilot}
  tolerations: [{key: pool, operator: Exists}]
  annotations: {team: tools}
  serviceAccountName: default
  volumes: [{name: authority, secret: {secretName: redis}}]
  volumeMounts: [{name: authority, mountPath: /etc/redis}]
"""


@pytest.mark.parametrize(
    ("values", "other"), [("", "redis"), (OUTSIDE_REDIS_AND_LOCAL_MODEL, "model")], ids=["defaults", "others"]
)
def test_every_pod_is_admitted(namespace, values, other):
    namespace.install(values)
    assert sorted(map(component, namespace.pods(9))) == sorted([*SERVICES, *SERVICES, other])


def test_a_pod_that_the_level_forbids_would_not_be(namespace):
    namespace.install("agent: {volume: {hostPath: {path: /agent}}}")
    wait_until(lambda: "violates PodSecurity" in str(namespace.get("events")))
    assert list(map(component, namespace.pods(1))) == ["redis"]


def test_the_largest_agent_folder_fits_in_a_release_and_a_larger_one_is_refused(namespace, chart_with):
    incompressible = random.Random(0).randbytes(302_000)
    namespace.install("agent: {folder: agent}", chart_with({"knowledge/a.pdf": incompressible[:300_000]}))
    with pytest.raises(Refused, match="holds 302 kB, and a Helm release has room for 300"):
        namespace.install("agent: {folder: agent}", chart_with({"knowledge/a.pdf": incompressible}))
