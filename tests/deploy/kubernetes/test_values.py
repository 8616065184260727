"""What Helm makes of the chart, with no cluster."""

import re
from importlib.metadata import version

import pytest

from tabmate.bus.worker import DRAIN_SECONDS as WORKER_DRAIN_SECONDS
from tabmate.runtime.settings import Settings
from tabmate_gateway.service import DRAIN_SECONDS as GATEWAY_DRAIN_SECONDS
from tests.deploy.kubernetes.cluster import CHART, Refused, render, run
from tests.docs.pages import examples
from tests.support.processes import ROOT

pytestmark = [pytest.mark.kubernetes, pytest.mark.timeout(600)]  # the first test downloads the programs

WORKERS = ["llm-worker", "transcriber", "interactions"]


def pod_of(objects, service):
    return objects["Deployment", f"tabmate-{service}"]["spec"]["template"]["spec"]


def test_helm_finds_no_fault_and_takes_each_example_of_the_manual():
    for values in examples("deploy.md", "yaml"):
        assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, "--values", "-", stdin=values)
        assert render(values)


def test_the_pods_run_this_versions_image_as_its_user():
    pod = pod_of(render(""), "gateway")
    [user] = re.findall(r"^USER (\d+)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert pod["containers"][0]["image"] == f"tabmate:{version('tabmate')}"
    assert pod["securityContext"]["runAsUser"] == int(user)


def test_no_pod_is_killed_while_it_may_still_be_finishing_an_answer():
    objects = render("")
    gateway = pod_of(objects, "gateway")
    _, sleep = gateway["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]
    assert gateway["terminationGracePeriodSeconds"] > int(sleep) + GATEWAY_DRAIN_SECONDS
    for worker in WORKERS:
        assert pod_of(objects, worker)["terminationGracePeriodSeconds"] > 2 * WORKER_DRAIN_SECONDS


def test_the_ingress_is_set_like_the_nginx_that_is_tested():
    annotations = render("ingress: {host: copilot.example.com}")["Ingress", "tabmate"]["metadata"]["annotations"]
    ours = {name.removeprefix("nginx.ingress.kubernetes.io/"): value for name, value in annotations.items()}
    tested = (ROOT / "deploy/nginx.conf").read_text()
    assert f"proxy_buffering {ours['proxy-buffering']};" in tested
    assert f"client_max_body_size {ours['proxy-body-size']};" in tested
    assert f"proxy_read_timeout {int(ours['proxy-read-timeout']) // 60}m;" in tested


def test_a_route_leads_its_host_to_the_gateway_and_waits_for_the_longest_answer():
    objects = render("httpRoute: {host: copilot.example.com, parentRefs: [{name: public}]}")
    route, [port] = objects["HTTPRoute", "tabmate"]["spec"], objects["Service", "tabmate"]["spec"]["ports"]
    env = {one["name"]: one.get("value") for one in pod_of(objects, "gateway")["containers"][0]["env"]}
    assert (route["parentRefs"], route["hostnames"]) == ([{"name": "public"}], ["copilot.example.com"])
    assert route["rules"][0]["backendRefs"] == [{"name": "tabmate", "port": port["port"]}]
    assert int(route["rules"][0]["timeouts"]["request"].removesuffix("s")) > GATEWAY_DRAIN_SECONDS
    assert "copilot.example.com" in env["ALLOWED_HOSTS"].split(",")
    assert not {"HTTPRoute", "Ingress"} & {kind for kind, _ in render("")}


def test_a_changed_agent_folder_replaces_the_services_and_a_new_version_leaves_redis_alone(chart_with):
    before = render("agent: {folder: agent}", chart_with({"knowledge/a.md": b"Old"}))
    chart = chart_with({"knowledge/a.md": b"New"})
    changed = render("agent: {folder: agent}", chart)
    (chart / "Chart.yaml").write_text((CHART / "Chart.yaml").read_text().replace(version("tabmate"), "99.0.0"))
    upgraded = render("agent: {folder: agent}", chart)

    assert pod_of(changed, "llm-worker") != pod_of(before, "llm-worker")
    assert upgraded["StatefulSet", "tabmate-redis"]["spec"] == before["StatefulSet", "tabmate-redis"]["spec"]


def test_hidden_files_of_the_agent_folder_stay_out_of_the_cluster(chart_with):
    chart = chart_with({".env": b"KEY=1", ".git/config": b"", "__pycache__/tools.pyc": b"", "knowledge/.env": b""})
    volumes = pod_of(render("agent: {folder: ./agent/}", chart), "gateway")["volumes"]
    assert [item["path"] for item in volumes[-1]["configMap"]["items"]] == ["manifest.json"]


def test_no_secret_setting_can_be_given_openly():
    secret = [name for name, field in Settings.model_fields.items() if "Secret" in str(field) or not field.repr]
    assert {"api_keys", "openai_api_key", "redis_url"} < set(secret)
    for name in map(str.upper, secret):
        with pytest.raises(Refused, match=f"settings.{name} is a secret") as refusal:
            render(f"settings: {{{name}: 'redis://:hunter2@host'}}")
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("secrets: []", "With no sign-in"),
        ("{secrets: [], settings: {ALLOW_ANONYMOUS: 'false'}}", "With no sign-in"),
        ("settings: {OPENID_URL: 'https://id.example.com'}", "needs OPENID_CLIENT_ID"),
        ("settings: {PLANNING: off}", "settings.PLANNING is false.*Put it in quotes"),
        ("settings: {METRICS_PORT: 9000}", "The chart sets METRICS_PORT itself"),
        ("settings: {model_name: x}", "model_name"),
        ("secrets: [{name: API_KEYS, secret: a}, {name: API_KEYS, secret: b}]", "API_KEYS is given twice"),
        ("agent: {folder: ../my-agent}", "no file ../my-agent/manifest.json"),
        ("{agent: {volume: {emptyDir: {}}}, settings: {AGENT_DIR: /agent}}", "only one of"),
        ("autoscaling: {enabled: true}", "KEDA needs a key"),
        ("autoscaling: {traceLagSeconds: 5}", "traceLagSeconds"),
        ("workers: {llm-worker: {replicas: 0}}", "llm-worker/replicas"),
        ("workers: {llmWorker: {replicas: 3}}", "llmWorker"),
        ("ingress: {host: 'https://copilot.example.com'}", "ingress/host"),
        ("httpRoute: {host: copilot.example.com}", "needs httpRoute.parentRefs"),
        ("httpRoute: {timeout: 11 minutes}", "httpRoute/timeout"),
        ("image: {repository: 'registry.example.com:5000/tabmate:1'}", "image/repository"),
        (
            "{autoscaling: {enabled: true, apiKey: {secret: s, key: k}}, workers: {transcriber: {replicas: 9}}}",
            "transcriber.replicas is more than its maxReplicas",
        ),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, message):
    with pytest.raises(Refused, match=message):
        render(values)
