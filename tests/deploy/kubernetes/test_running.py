"""The pods that the API server admitted, run as plain processes."""

import asyncio
import json
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.kubernetes.cluster import Refused, component
from tests.deploy.kubernetes.node import Pod
from tests.support.client import Answer, Client
from tests.support.processes import Processes
from tests.support.provider import calls, says
from tests.support.redis_servers import listens
from tests.support.trace_builders import flatten, loop, otlp, request
from tests.support.waiting import eventually, wait_until

pytestmark = [pytest.mark.kubernetes, pytest.mark.timeout(600)]  # the first test downloads the programs

VALUES = """
settings:
  OPENAI_API_BASE: {provider}
  EMBEDDINGS: none
  TRANSCRIBER: api
  MAINTAINERS: [key-ann, "role:admin"]
  API_KEY_SCOPES: keda:metrics
  DAILY_TOKEN_BUDGET: 20000000
  PRICE: "$$5, or $(HOME)"
agent: {{folder: agent}}
ingress: {{host: copilot.example.com, className: nginx, tlsSecret: copilot-tls}}
autoscaling: {{enabled: true, apiKey: {{secret: tabmate, key: METRICS_KEY}}}}
"""
SECRET = {
    "API_KEYS": "ann:key-of-ann,keda:key-of-keda",
    "METRICS_KEY": "key-of-keda",
    "OPENAI_API_KEY": "sk-scripted",
    "REDIS_PASSWORD": "0123abcd",
}
AGENT = {
    "knowledge/run books/café.md": b"# Refunds\n\nA refund for a grinder takes eleven days.",
    "tools.py": b"import os, tabmate\n@tabmate.tool\ndef price() -> str:\n  'The price.'\n  return os.environ['PRICE']",
}


@pytest.fixture
def node(tmp_path):
    with Processes(tmp_path) as processes:
        yield processes


def create_secret(namespace, data):
    namespace.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tabmate"}, "stringData": data})


def define_kedas_kinds(namespace):
    """So that the API server stores them. It does not check their fields."""
    for kind in ("ScaledObject", "TriggerAuthentication"):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": "keda.sh",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
        }
        header = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        namespace.create({**header, "metadata": {"name": f"{kind.lower()}s.keda.sh"}, "spec": spec})
    namespace.kubectl("wait", "--for", "condition=Established", "crd", "--all")


def start_pods(namespace, node, manifests):
    """By their component, once all are ready."""
    [first] = [one for one in manifests if component(one) == "redis"]
    redis = Pod(namespace, node, first, {})
    pods = {"redis": [redis]}
    for manifest in manifests:
        if manifest is not first:
            pod = Pod(namespace, node, manifest, {"tabmate-redis:6379": f"127.0.0.1:{redis.port}"})
            pods.setdefault(component(manifest), []).append(pod)
    for copies in pods.values():
        for pod in copies:
            pod.wait_until_ready()
    return pods


async def test_the_installed_copilot_answers_and_loses_no_answer_to_an_eviction(namespace, node, provider, chart_with):
    create_secret(namespace, SECRET)
    define_kedas_kinds(namespace)
    namespace.install(VALUES.format(provider=provider.url), chart_with(AGENT))
    namespace.kubectl("scale", "deployment", "tabmate-llm-worker", "--replicas", "2")  # as KEDA would
    pods = start_pods(namespace, node, namespace.pods(7))
    client = Client(pods["gateway"][0].url, "key-of-ann")

    assert (await client.get("/manifest.json", {"Host": "copilot.example.com"})).json["name"] == "T"
    await check_the_agent_folder_and_settings(client, provider)
    await check_that_an_app_can_export(client, namespace)
    await check_what_keda_reads(client, namespace)
    check_that_redis_is_guarded_and_bounded(pods["redis"][0])
    await check_that_an_answer_outlives_its_pods(pods["gateway"], pods["llm-worker"], namespace, provider)


async def check_that_an_answer_outlives_its_pods(gateways, workers, namespace, provider):
    client, seen = Client(gateways[0].url, "key-of-ann"), Answer()
    never, go_on = threading.Event(), threading.Event()
    provider.queue(says("It began here, ", never), says(go_on, "and ended there."))
    asking = asyncio.create_task(client.ask(await client.session(), "Tell me.", into=seen, timeout=180))
    await eventually(lambda: seen.text)
    status = json.loads(gateways[1].execute("tabmate", "status", "--json").stdout)
    [holder] = [name for queue in status["queues"] for name, jobs in queue["workers"].items() if jobs]
    idle, busy = sorted(workers, key=lambda pod: f"-{pod.process.pid}-" in holder)

    await asyncio.gather(*(asyncio.to_thread(evict, namespace, pod) for pod in (busy, gateways[0])))
    busy.wait_until_stopped()
    await eventually(lambda: not listens(gateways[0].port))
    go_on.set()

    assert ((await asking).text, seen.failure) == ("It began here, and ended there.", "")
    gateways[0].wait_until_stopped()
    for last in (idle, gateways[1]):
        with pytest.raises(Refused, match="disruption budget"):
            namespace.evict(last.name)


def evict(namespace, pod):
    wait_until(lambda: namespace.get("pdb", pod.name.rsplit("-", 2)[0])["status"]["disruptionsAllowed"])
    namespace.evict(pod.name)
    pod.terminate()


async def check_the_agent_folder_and_settings(client, provider):
    provider.queue(calls(("price", {})), "Eleven days.")
    got = await client.ask(await client.session(), "How long does a refund for a grinder take?")
    assert got.text.startswith("Eleven days.")
    sent = provider.requests[1]
    assert "takes eleven days" in sent.text
    assert "$$5, or $(HOME)" in sent.text
    assert sent.headers["authorization"] == "Bearer sk-scripted"


async def check_that_an_app_can_export(client, namespace):
    host = {"Host": f"tabmate.{namespace.name}.svc:8000"}
    assert (await client.post("/v1/traces", otlp(flatten(request(900, *loop(40, ms=20)))), host)).status == 200

    async def problems():
        return (await client.get("/problems", host)).json["problems"]

    assert [problem["kind"] for problem in await eventually(problems)] == ["n_plus_one"]


async def check_what_keda_reads(client, namespace):
    [reference] = namespace.get("triggerauthentication", "tabmate")["spec"]["secretTargetRef"]
    keda = Client(client.url, SECRET[reference["key"]])
    triggers = [trigger for one in namespace.get("scaledobjects") for trigger in one["spec"]["triggers"]]
    assert len(triggers) == 7
    for trigger in triggers:
        _, _, host, path = trigger["metadata"]["url"].split("/")
        page = (await keda.get(f"/{path}", {"Host": host})).content.decode()
        samples = [sample for family in text_string_to_metric_families(page) for sample in family.samples]
        selectors = [one.name + "".join(f'{{{k}="{v}"}}' for k, v in one.labels.items()) for one in samples]
        assert trigger["metadata"]["valueLocation"] in selectors


def check_that_redis_is_guarded_and_bounded(redis):
    command = ["redis-cli", "-p", "6379", "config", "get"]
    assert redis.execute(*command, "maxmemory").stdout.split() == ["maxmemory", str(2**30)]
    assert redis.execute(*command, "appendonly").stdout.split() == ["appendonly", "yes"]
    assert "NOAUTH" in redis.execute("env", "--unset=REDISCLI_AUTH", *command, "maxmemory").stdout


def test_redis_refuses_a_password_that_would_break_the_url(namespace, node):
    create_secret(namespace, SECRET | {"REDIS_PASSWORD": "from/base64=\n"})
    namespace.install("")
    [manifest] = [pod for pod in namespace.pods(9) if component(pod) == "redis"]
    redis = Pod(namespace, node, manifest, {}).process
    assert redis.wait(30) == 2
    assert "may hold only letters, digits" in redis.log.read_text()
