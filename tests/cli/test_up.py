import json
import os
import signal
import socket

import pytest

from tests.support.client import Answer
from tests.support.commands import children, living, run, up
from tests.support.processes import Processes
from tests.support.provider import GREETING, Provider, answer, marker
from tests.support.redis_servers import free_port
from tests.support.waiting import eventually, wait_until


def machine_in(folder, provider):
    return Processes(folder, data_dir=folder / "data", openai_api_base=provider.url, embeddings="none")


@pytest.fixture
def machine(tmp_path, provider):
    with machine_in(tmp_path, provider) as processes:
        yield processes


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Provider().in_thread() as provider, machine_in(tmp_path_factory.mktemp("up"), provider) as processes:
        yield processes, up(processes, "--workers", "2")


def test_ask_and_status_find_what_up_started(shared):
    processes, tabmate = shared
    assert run(processes, "ask", "Hi", "--url", tabmate.client.url) == (0, f"{GREETING}\n")

    def workers():
        code, said = run(processes, "status", "--json")
        return code, {queue["queue"]: len(queue["workers"]) for queue in json.loads(said)["queues"]}

    wait_until(lambda: workers() == (0, {"questions": 2, "transcriptions": 1, "interactions": 1}))


def test_only_the_gateway_listens_and_only_on_loopback(shared):
    _, tabmate = shared
    listening = [one.laddr for child in children(tabmate) for one in child.net_connections() if one.status == "LISTEN"]
    assert listening == [("127.0.0.1", int(tabmate.client.url.rpartition(":")[2]))]


def test_a_second_up_on_the_same_data_is_refused(shared):
    processes, _ = shared
    code, said = run(processes, "up", "--port", str(free_port()))
    assert code == 2
    assert said.startswith("tabmate: Another `tabmate up` is using")


async def test_an_answer_outlives_every_worker_and_redis_since_each_is_started_again(shared):
    _, tabmate = shared
    session, seen, killed = await tabmate.client.session(), Answer(), []

    def kill_once_it_flows(so_far):
        if len(so_far.text) > 20 and not killed:
            killed.extend(children(tabmate, "llm-worker") + children(tabmate, "redis-server"))
            for process in killed:
                process.kill()

    await tabmate.client.ask(session, marker(1, tokens=100, rate=50), into=seen, until=kill_once_it_flows)
    assert (len(killed), seen.failure, seen.text) == (3, "", answer(1, 100))
    assert "llm-worker 2 was killed by signal 9. Starting it again." in tabmate.log.read_text()


async def test_however_it_is_stopped_no_process_is_left_and_the_data_is_kept(machine):
    session, stops = None, {signal.SIGINT: 0, signal.SIGTERM: 0, signal.SIGKILL: -signal.SIGKILL}
    for asked, (how, code) in enumerate(stops.items(), 1):
        tabmate = up(machine)
        session = session or await tabmate.client.session()
        assert (await tabmate.client.ask(session, "Hi")).text == GREETING
        assert await tabmate.client.messages(session) == ["Hi", GREETING] * asked

        started = children(tabmate)
        os.killpg(tabmate.pid, how)  # as a terminal does for Ctrl-C
        assert tabmate.wait(30) == code
        if how == signal.SIGKILL:
            await eventually(lambda started=started: not living(started))
        assert living(started) == []
        assert "Traceback" not in tabmate.log.read_text()


@pytest.mark.parametrize("command", [["up"], ["serve", "gateway"]])
def test_a_taken_port_gives_one_line(machine, command):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        said = f"tabmate: Port {port} is taken. Stop what listens there, or choose another with --port.\n"
        assert run(machine, *command, "--port", str(port)) == (2, said)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"temperature": "warm"}, "TEMPERATURE: "),
        ({"agent_dir": "nowhere"}, "AGENT_DIR: there is no folder"),
        ({"rate_limit": "lots"}, "RATE_LIMIT must be"),
        ({"openai_api_base": "", "local_model": "missing.gguf"}, "LOCAL_MODEL: missing.gguf"),
        ({"redis_url": "unix:///nonexistent/redis.sock"}, "correct REDIS_URL"),
    ],
)
def test_a_wrong_setting_gives_one_line(machine, settings, cause):
    code, said = run(machine, "up", "--port", str(free_port()), **settings)
    [line] = said.splitlines()
    assert (code, line[:9]) == (2, "tabmate: ")
    assert cause in line


def test_a_fault_that_only_a_service_can_find_stops_them_all(machine, agent_dir):
    code, said = run(machine, "up", "--port", str(free_port()), agent_dir=agent_dir("def broken(:"))
    [line] = [line for line in said.splitlines() if not line.startswith("{")]
    assert code == 2
    assert "tools.py, line 1" in line
