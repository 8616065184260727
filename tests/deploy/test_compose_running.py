"""`compose.yaml` as the real Compose reads it, and its commands outside a container."""

import shlex
import shutil
from pathlib import Path

import pytest
from redis import AuthenticationError, Redis

from tabmate_gateway.service import DRAIN_SECONDS
from tests.deploy.containers import Containers, compose_services
from tests.docs.pages import examples
from tests.support.client import Client
from tests.support.processes import Processes

pytestmark = [pytest.mark.kubernetes, pytest.mark.timeout(600)]  # the first test downloads Compose

WORKERS = ["llm-worker", "transcriber", "interactions"]


@pytest.fixture
def containers(tmp_path):
    """`containers(services)` are those of a project whose first step has run."""
    with Processes(tmp_path) as processes:

        def create(services):
            created = Containers(processes, services)
            assert created.start("password").wait() == 0
            return created

        yield create


def test_the_shell_wins_over_the_env_file_and_neither_is_needed():
    assert not any(compose_services()["gateway"]["environment"][name] for name in ("ALLOW_ANONYMOUS", "API_KEYS"))
    Path(".env").write_text("OPENAI_API_KEY=from-file\nMODEL_NAME=mine\nSHOP_TOKEN=for-a-tool\n")
    given = compose_services(OPENAI_API_KEY="from-shell")["llm-worker"]["environment"]
    assert [given[name] for name in ("OPENAI_API_KEY", "MODEL_NAME", "SHOP_TOKEN")] == [
        "from-shell",
        "mine",
        "for-a-tool",
    ]


def test_up_builds_the_image_again_and_a_stop_lets_open_answers_end():
    services = compose_services()
    assert {service["pull_policy"] for service in services.values() if "build" in service} == {"build"}
    minutes, seconds = services["gateway"]["stop_grace_period"].removesuffix("s").split("m")
    assert int(minutes) * 60 + int(seconds) > DRAIN_SECONDS
    assert {*WORKERS, "model", "redis"} <= set(services["gateway"]["depends_on"])  # so these stop after it


@pytest.mark.parametrize(
    "change",
    [{"PUBLISH": "8000"}, {"edit": lambda text: text.replace("${PUBLISH:-127.0.0.1:8000}:8000", "0.0.0.0:80:8000")}],
    ids=["variable", "edited file"],
)
def test_a_gateway_that_is_published_beyond_loopback_does_not_start_without_sign_in(containers, change):
    gateway = containers(compose_services(**change)).start("gateway")
    assert gateway.wait() == 2
    assert "Set OPENID_URL or API_KEYS" in gateway.log.read_text()


def test_the_local_model_is_the_hosts_file_or_a_name_on_the_hub(containers, tmp_path):
    Path("mine.gguf").write_text("Not a model.")
    model = containers(compose_services(LOCAL_MODEL="./mine.gguf")).start("model")
    assert model.wait() == 2
    assert "mine.gguf is not a GGUF" in model.log.read_text()

    shutil.rmtree(tmp_path / "model")
    named = containers(compose_services(LOCAL_MODEL="a-name"))
    assert b"LOCAL_MODEL: a-name is neither" in named.execute("model", "tabmate", "serve", "model").stderr


async def test_the_services_answer_behind_a_password_and_the_manuals_backup_restores(containers, provider):
    services = compose_services(OPENAI_API_BASE=provider.url, EMBEDDINGS="none")
    project = containers(services)
    [redis] = project.start_healthy("redis")
    running = project.start_healthy(*WORKERS, "model", "gateway")
    client = Client(f"http://127.0.0.1:{project.gateway_port}")

    session = await client.session()
    assert (await client.ask(session, "Hello")).text == "Hello from the provider."
    with Redis("127.0.0.1", project.redis_port) as stranger, pytest.raises(AuthenticationError):
        stranger.ping()
    assert (await client.request("GET", "/me", None, {"Host": "192.0.2.1:8000"})).status == 403
    assert project.execute("gateway", "tabmate", "status").returncode == 0

    def in_redis(marker, stdin=None):
        [words] = [shlex.split(one) for one in examples("deploy.md", "sh") if f"{marker} backup.rdb" in one]
        script = words[words.index("-c") + 1]
        done = project.execute("redis", "sh", "-c", script, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    backup = in_redis(">")
    await client.delete(f"/sessions/{session}")
    for process in (*running, redis):
        process.terminate()
        process.wait()
    in_redis("<", backup)
    assert project.start("password").wait() == 0
    project.start_healthy("redis")
    project.start_healthy("gateway")
    assert (await client.get(f"/sessions/{session}")).status == 200
