"""Secrets are planted in each part of a trace, and searched for in all that Tabmate keeps or says."""

import asyncio
import json
import random
import re
import string
import subprocess
import sys
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from tabmate.analysis.examining import analyze
from tabmate.problems.stored import read_problem
from tests.gateway.test_coding_agents import connect, use
from tests.support.browsing import EXTENSION, Tab, analysed, export, page
from tests.support.trace_builders import encode, entry, fetch, flatten, har, loop, otlp, query, request, span
from tests.support.waiting import eventually

ROUTES = ["/invite/<who>/accept", "/invite/:who/accept", "/invite/{who}/accept", r"^invite/(?P<who>[^/]+)/accept$"]
MESSAGES = [
    "ValueError: invalid literal for int() with base 10: '{}'",
    "ValidationError: 1 validation error for Login [type=missing, input_value={{'pin': {}}}, input_type=dict]",
    "UniqueViolation: duplicate key value DETAIL: Key (name)=(a (b) {}) already exists.",
    "SqlException: The duplicate key value is ({}).",
    "OperationalError: locked [SQL: UPDATE t SET a = ?] [parameters: ({},)]",
    'SyntaxError: Unexpected token \'x\', "{{"a": {}}}" is not valid JSON',
]


class Secrets:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.planted = []

    def _of(self, alphabet, length):
        self.planted.append("".join(self.random.choices(alphabet, k=length)))
        return self.planted[-1]

    def shaped(self):
        """One that is known by its shape, wherever it stands."""
        return self.random.choice(
            [
                lambda: self._of(string.ascii_letters + string.digits, self.random.randint(24, 68)),
                lambda: self._of("0123456789abcdef", 32),
                lambda: self._of(string.digits, 16),
                lambda: f"{self.word()}@example.org",
            ]
        )()

    def word(self):
        """One that only its place gives away."""
        self.planted.append("".join(self.random.choice(letters) for letters in ("bdklmprst", "aeiou") * 5))
        return self.planted[-1]

    def found_in(self, text):
        return [secret for secret in self.planted if secret in text]


def leaky_request(secrets, number):
    route, word = secrets.random.choice(ROUTES), secrets.word()
    tags = {
        "http.method": "GET",
        "http.route": route,
        "http.target": f"/invite/{word}/accept?code={secrets.word()}",
        "http.request.header.referer": f"https://shop.test/reset/{secrets.word()}",
        "http.status_code": 500,
    }
    message = MESSAGES[number % len(MESSAGES)].format(secrets.word())
    children = [
        query(f"SELECT * FROM users WHERE pin = '{secrets.word()}'", 0, 900),
        fetch(f"https://hooks.test/services/{secrets.shaped()}?sig={secrets.word()}", 900, 1500, method="POST"),
        span(f"render /exports/{secrets.shaped()}", 2400, 50, error=f"No access for {secrets.shaped()}"),
    ]
    name = secrets.random.choice([f"GET {route}", f"GET /invite/{word}/accept"])
    trace = otlp(flatten(request(2500, *children, name=name, tags=tags, error=message)), uuid.uuid4().hex)
    stack = f'Traceback (most recent call last):\n  File "shop/pay.py", line 9, in pay\n    pay("{secrets.word()}")\n'
    kind, _, text = message.partition(": ")
    fields = {"exception.type": kind, "exception.message": text, "exception.stacktrace": stack + message}
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in fields.items()]
    trace["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["events"] = [{"name": "exception", "attributes": attributes}]
    return trace


def leaky_page_load(secrets):
    target = f"https://shop.test/reset/{secrets.shaped()}/"
    return har(
        entry(f"https://shop.test/l/{secrets.shaped()}", 0, 900, status=302, redirectURL=target, page=target),
        entry(target, 900, 2000, status=500, headers={"Set-Cookie": secrets.word()}, page=target),
    )


async def all_of(redis):
    """Every key and value, with what is compressed unpacked."""
    readers = {
        b"string": ("GET",),
        b"hash": ("HGETALL",),
        b"list": ("LRANGE", 0, -1),
        b"set": ("SMEMBERS",),
        b"zset": ("ZRANGE", 0, -1),
        b"stream": ("XRANGE", "-", "+"),
        b"none": ("EXISTS",),  # it has just expired
    }

    def unpacked(value):
        if isinstance(value, dict | list | set | tuple):
            return " ".join(map(unpacked, value.items() if isinstance(value, dict) else value))
        with suppress(zlib.error, TypeError):
            value = zlib.decompress(value)
        return str(value)

    stored = []
    async for key in redis.scan_iter(count=1000):
        command, *arguments = readers[await redis.type(key)]
        stored.append((key, await redis.execute_command(command, key, *arguments)))
    return unpacked(stored)


@pytest.fixture
def log():
    with capture_logs() as entries:
        yield entries


async def test_no_secret_reaches_a_store_a_page_an_agent_a_log_or_a_prompt(copilot, provider, redis, keys, log):
    secrets = Secrets(seed=1)
    client = await copilot("interactions", "llm-worker")
    tab = await Tab.open(client, origin=EXTENSION)
    path = f"/reset/{secrets.shaped()}/{secrets.shaped()}/"
    await tab.sight(path)
    await export(client, page(path, queries=15, route="/reset/<uid>/<token>/"))
    said = [await eventually(tab.send)]  # the tab is still found by its path
    assert "/reset/" in said[0]

    for upload in (leaky_page_load(secrets), {"error": MESSAGES[0].format(secrets.word())}):
        said.append(await tab.send(upload))
    await export(client, *(leaky_request(secrets, number) for number in range(6)))
    await analysed(redis, keys)
    for number in range(6):
        said.append(await tab.send(leaky_request(secrets, number)))
    await tab.ask("Why did this page fail?")
    prompts = json.dumps([one.messages for one in provider.requests])
    assert "/invite/" in prompts or "/reset/" in prompts

    problems = (await client.get("/problems")).json["problems"]
    tokens = set(re.findall(r"/waterfalls/([\w-]+)", (await client.get("/traces")).content.decode()))
    assert problems
    assert len(tokens) > 12
    pages = ["/problems", "/traces", "/routes", f"/sessions/{tab.session}/traces"]
    pages += [f"/waterfalls/{token}/data" for token in tokens]
    pages += [f"/problems/{problem['id']}{part}" for problem in problems for part in ("", "/report")]
    for address in pages:
        response = await client.get(address)
        assert response.status == 200
        said.append(response.content.decode())
    async with connect(client) as agent:
        said += [await use(agent, "list_problems"), await use(agent, "get_trace")]
        said += [await use(agent, "get_problem", id=problem["id"]) for problem in problems]

    stored = await all_of(redis)
    assert 'shop/pay.py\\\\", line 9' in stored  # a stack, which only the compressed report holds
    places = {"replies": " ".join(said), "prompts": prompts, "Redis": stored, "log": str(log)}
    assert {place: secrets.found_in(text) for place, text in places.items()} == {place: [] for place in places}


def test_no_secret_reaches_a_report_a_baseline_or_sarif(tabmate):
    def printed(*arguments):
        return asyncio.run(tabmate(*arguments))[1]

    secrets = Secrets(seed=2)
    Path("traces.json").write_bytes(b"\n".join(encode(leaky_request(secrets, number)) for number in range(120)))
    Path("load.har").write_bytes(encode(leaky_page_load(secrets)))
    said = []
    for file in ("traces.json", "load.har"):
        said.append(analyze(Path(file).read_bytes()).model_dump_json())
        said += [printed("check", file, "--timed", "--format", form) for form in ("sarif", "markdown")]
        printed("check", file, "--timed", "--update-baseline", "--baseline", f"{file}.baseline")
        said.append(Path(f"{file}.baseline").read_text())
    assert all("/invite/" in text or "/reset/" in text for text in said)
    assert secrets.found_in(" ".join(said)) == []


def test_an_exception_is_logged_with_its_frames_and_without_its_values():
    program = """if True:
        import logging, structlog
        from tabmate.runtime.logs import configure_logging
        configure_logging("test")
        try:
            int("swordfish")
        except ValueError:
            structlog.get_logger().exception("Failed.")
            logging.getLogger("library").exception("Failed.")
    """
    text = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr
    assert text.count("ValueError: invalid literal") == text.count("line 6, in <module>") == 2
    assert "swordfish" not in text


def with_secrets_in_its_ids():
    """A loop under a route that holds a token, and a failed call to an address that holds an email address."""
    route = "/hook/81234567:AAHq9Zk3xVb1"
    hook = request(420, *loop(40), name=f"POST {route}", tags={"http.route": route, "http.target": route})
    contact = request(2100, fetch("https://crm.test/contacts/ann@example.org", 5, 1930, error="HTTP 500"), error="")
    return b"\n".join(encode(otlp(flatten(root), digit * 32)) for root, digit in ((hook, "1"), (contact, "2")))


def test_an_older_baseline_whose_ids_were_made_from_secrets_still_accepts_its_problems(tabmate):
    def check(*options):
        return asyncio.run(tabmate("check", "traces.json", *options))[0]

    baseline = str(Path(__file__).parents[1] / "releases" / "baseline-0.2.0.json")
    Path("traces.json").write_bytes(with_secrets_in_its_ids())
    assert (check(), check("--baseline", baseline)) == (1, 0)
    Path("traces.json").write_bytes(with_secrets_in_its_ids().replace(b"/contacts/", b"/leads/"))
    assert check("--baseline", baseline) == 1


def test_a_problem_that_an_older_release_stored_with_secrets_is_read_without_them():
    secrets = Secrets(seed=3)
    [trace] = analyze(encode(page(status=500))).traces
    finding = trace.findings[0].model_dump() | {
        "subject": f"POST https://hooks.test/{secrets.shaped()}",
        "subject_is_query": False,
        "detail": f"Failed after 20 ms: {MESSAGES[0].format(secrets.word())}.",
    }
    stored = {"version": 1, "id": "1", "request_service": "shop", "first_seen": 0, "last_seen": 0, "finding": finding}
    stored |= {
        "route": "GET /reset/{id}",
        "addresses": [f"/reset/{secrets.shaped()}"],
        "request_ms": 20,
        "http_status": 500,
    }
    problem = read_problem(json.dumps(stored))
    assert problem.finding.detail == f"Failed after 20 ms: {MESSAGES[0].format('***')}."
    assert secrets.found_in(problem.model_dump_json()) == []
