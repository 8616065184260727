"""What an operator sees: logs, metrics and traces."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tabmate.analysis.examining import analyze
from tabmate.runtime.ports import claimable_port
from tests.support.client import Answer, Client
from tests.support.provider import calls, refuses, says
from tests.support.waiting import eventually


async def scrape(client):
    families = text_string_to_metric_families((await client.get("/metrics")).content.decode())
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


@pytest.fixture
def collector():
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


async def test_the_queue_gauges_tell_waiting_from_running(copilot, provider):
    client, go_on, first = await copilot(worker_capacity=1), threading.Event(), Answer()
    provider.queue(says("One", go_on))
    asking = [asyncio.create_task(client.ask(await client.session(), "Hi", into=first))]
    await eventually(lambda: first.text)
    asking += [asyncio.create_task(client.ask(await client.session(), "Hi")) for _ in range(2)]

    async def two_wait():
        found = await scrape(client)
        return found["tabmate_queue_depth", "questions"] == 2 and found

    found = await eventually(two_wait)
    assert found["tabmate_queue_running", "questions"] == found["tabmate_workers", "questions"] == 1
    assert found["tabmate_workers", "interactions"] == found[("tabmate_dead_letters",)] == 0
    assert (await scrape(client))["tabmate_queue_age_seconds", "questions"] > 0
    go_on.set()
    await asyncio.gather(*asking)
    assert (await scrape(client))["tabmate_queue_age_seconds", "questions"] == 0


async def test_one_question_through_logs_metrics_and_a_trace(processes, provider, collector, tmp_path):
    url, bodies = collector
    (tmp_path / ".env").write_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={url}\nOTEL_BSP_SCHEDULE_DELAY=50\n")
    port = claimable_port("127.0.0.1", 0)
    worker, gateway = processes.serve("llm-worker", metrics_port=port, log_level="debug"), processes.gateway()
    processes.wait_for(worker, lambda: "Worker started" in worker.log.read_text())
    provider.queue(refuses(500, "sk-scripted-secret"), calls(("clock", {})), says("It is", " noon."))
    got = await gateway.client.ask(await gateway.client.session(), "What is my private question?")
    assert got.text == "It is noon."

    counted = await scrape(Client(f"http://127.0.0.1:{port}"))
    assert counted["tabmate_tokens_total", "completion", "scripted"] == 2
    assert counted["tabmate_model_retries_total", "scripted"] == 1
    assert counted["tabmate_jobs_total", "question", "done"] == counted["tabmate_tool_calls_total", "ok", "clock"] == 1
    assert (await scrape(gateway.client))[("tabmate_time_to_first_token_seconds_count",)] == 1

    for process in (gateway, worker):
        await eventually(lambda process=process: got.id in process.log.read_text())
        written = process.log.read_text()
        assert all(json.loads(line)["service"] for line in written.splitlines())
        assert "private" not in written
        assert "sk-scripted" not in written

    await eventually(lambda: all(name in b"".join(bodies) for name in (b"process question", b"POST /sessions")))
    [trace] = analyze(b"".join(bodies)).traces  # protobuf messages merge by concatenation
    assert trace.name == "POST /sessions/{id}/questions"
    assert {(one.service, one.name, one.count) for one in trace.operations} >= {
        ("tabmate-llm-worker", "chat scripted", 3),
        ("tabmate-llm-worker", "execute_tool clock", 1),
    }
    assert b"private" not in b"".join(bodies)
