"""`deploy/nginx.conf` in a real nginx, in front of two gateways."""

import asyncio
import shutil

import pytest

from tabmate.runtime.ports import claimable_port
from tests.support.client import Answer, Client
from tests.support.processes import ROOT, answers
from tests.support.provider import answer, marker
from tests.support.trace_builders import encode, flatten, loop, otlp, request
from tests.support.waiting import eventually

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")

AROUND_IT = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    log_format upstream $upstream_addr;
    access_log upstreams.log upstream;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
    include tabmate.conf;
}
"""


async def test_two_gateways_serve_one_session_in_turns_and_either_may_die(processes, copilot, tmp_path):
    gateways, port = [processes.gateway() for _ in range(2)], claimable_port("127.0.0.1", 0)
    addresses = [gateway.client.url.removeprefix("http://") for gateway in gateways]
    config = (ROOT / "deploy/nginx.conf").read_text()
    for written, here in zip((8000, 8001, 8002), (f"127.0.0.1:{port}", *addresses), strict=True):
        config = config.replace(f"127.0.0.1:{written};", f"{here};")
    (tmp_path / "tabmate.conf").write_text(config)
    (tmp_path / "nginx.conf").write_text(AROUND_IT)
    nginx = processes.start(NGINX, "-p", str(tmp_path), "-c", "nginx.conf", "-e", "stderr")
    client = Client(f"http://localhost:{port}")
    processes.wait_for(nginx, lambda: answers(f"{client.url}/readyz"))

    await copilot("llm-worker", "interactions")  # only now: they share this thread, which the starts above have held
    sessions = [await client.session() for _ in range(10)]
    got = await asyncio.gather(*(client.ask(to, marker(n, tokens=60, rate=50)) for n, to in enumerate(sessions)))
    assert [(one.text, one.failure) for one in got] == [(answer(n, 60), "") for n in range(10)]
    assert set((tmp_path / "upstreams.log").read_text().split()) == set(addresses)

    # Its text is seen while it runs, and the very next request, which goes to the other gateway, stops it.
    endless = Answer()
    asking = asyncio.create_task(client.ask(sessions[0], marker("endless", tokens=5000, rate=20), into=endless))
    await eventually(lambda: endless.text)
    await client.post(f"/sessions/{sessions[0]}/stop")
    assert not (await asking).failure
    assert (await client.messages(sessions[0]))[-1] == endless.text

    gateways[0].kill()
    gateways[0].wait()
    past_one_megabyte = encode(otlp(flatten(request(9000, *loop(8000, ms=1)))))
    assert len(past_one_megabyte) > 2**20
    told = await client.post(f"/sessions/{sessions[1]}/interactions", past_one_megabyte)
    assert f"({client.url}/waterfalls/" in told.json["summary"]
    for session in sessions[:2]:
        assert (await client.ask(session, marker("after", tokens=9))).text == answer("after", 9)
