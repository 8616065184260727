"""The rules of masking, in Python and in Node. Each case is a function's arguments, and then its result."""

import json
import random
import shutil
import string
import subprocess
from pathlib import Path

import pytest

import tabmate_probe
from tabmate.analysis.conventions import PROBE_ATTRIBUTES
from tabmate_probe.masking.addresses import mask_span_name, mask_url
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.spans import Masker, mask_test_name
from tabmate_probe.masking.statements import mask_query
from tests.support.trace_builders import analysed, fetch, kinds, query, request

CASES = json.loads(Path(__file__).with_name("masking_cases.json").read_bytes())
RULES = {"statements": mask_query, "addresses": mask_url, "names": mask_span_name, "messages": mask_message}
MASKER = Masker(PROBE_ATTRIBUTES, b"key")
SPANS = [
    ["GET", {"http.route": "/invite/:who", "url.path": "/invite/swordfish", "url.query": "q=swordfish"}],
    ["GET", {"http.url": "https://a.test/b?q=swordfish", "http.target": "/b?q=swordfish", "http.status_code": 200}],
    ["GET", {"http.request.header.cookie": ["swordfish"], "app.note": "swordfish", "tabmate.own_time": "[]"}],
    ["CALL pay('swordfish')", {"db.statement": "CALL pay('swordfish')", "db.query.parameter.0": "swordfish"}],
    ["SELECT", {"db.statement": "SELECT a FROM t WHERE b = $1 /*file='app.js',user='swordfish'*/"}],
    ["set", {"db.system": "redis", "db.statement": "set session:swordfish swordfish"}],
]


def in_node(expression, given):
    """The value of an expression, in which the masking modules' exports and `given` are known."""
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    script = f"""
        for (const name of ["statements", "addresses", "messages", "spans"])
            Object.assign(globalThis, require(`./${{name}}.cjs`));
        const given = JSON.parse(require("node:fs").readFileSync(0));
        console.log(JSON.stringify({expression}));
    """
    folder = Path(tabmate_probe.__file__).parent / "node" / "masking"
    return json.loads(subprocess.check_output(["node", "-e", script], input=json.dumps(given).encode(), cwd=folder))


@pytest.mark.parametrize("kind", RULES)
def test_values_go_and_names_stay_and_masking_again_changes_nothing(kind):
    for text, *context, masked in CASES[kind]:
        assert "swordfish" not in masked
        assert RULES[kind](text, *context) == masked
        assert RULES[kind](masked, *context) == masked


@pytest.mark.parametrize("alphabet", [string.ascii_letters, f"{string.ascii_letters}{string.digits}-_"])
def test_nearly_every_random_token_is_known_by_its_shape_alone(alphabet):
    draw = random.Random(1)
    messages = [f"Nobody has {''.join(draw.choices(alphabet, k=draw.randint(16, 32)))}" for _ in range(500)]
    masked = [mask_message(message) for message in messages]
    assert sum("***" not in message for message in masked) <= 2
    assert in_node("given.map((message) => maskMessage(message))", messages) == masked


def test_node_masks_as_python_does():
    rules = "{statements: maskStatement, addresses: maskUrl, names: maskSpanName, messages: maskMessage}"
    results = f"Object.entries({rules}).map(([kind, rule]) => given[kind].map((one) => rule(...one.slice(0, -1))))"
    assert in_node(results, CASES) == [[case[-1] for case in CASES[kind]] for kind in RULES]


def test_both_send_the_same_of_a_span_and_none_of_its_values():
    masked = [list(MASKER.span(*span)) for span in SPANS]
    assert "swordfish" not in json.dumps(masked)
    assert masked[4][1] == {"db.statement": "SELECT a FROM t WHERE b = $1 /*file='app.js'*/"}
    results = "given.spans.map((span) => new Masker(given.wanted, Buffer.from('key')).span(...span))"
    assert in_node(results, {"spans": SPANS, "wanted": list(PROBE_ATTRIBUTES)}) == masked


def test_neither_sends_the_apps_command_line():
    kept = {"service.name": "shop", "service.version": "2", "tabmate.dropped_spans": 3}
    resource = kept | {"process.command_args": ["--password", "swordfish"], "host.name": "anns-laptop"}
    given = {"resource": resource, "wanted": list(PROBE_ATTRIBUTES)}
    in_nodes = in_node("new Masker(given.wanted, Buffer.from('key')).resource(given.resource)", given)
    assert MASKER.resource(resource) == in_nodes == kept


def test_the_name_of_a_test_loses_the_secrets_among_its_parameters():
    assert mask_test_name("a.py::test_reset[ann@example.com]") == "a.py::test_reset[***]"
    assert mask_test_name("a.py::test_page[/books/-3]") == "a.py::test_page[/books/-3]"


def test_a_stack_in_node_keeps_its_frames():
    frames = "    at pay (/app/(shop)/tokens.js:12:5)\n    at async Promise.all (index 0)"
    stack = f"Error: no card 'swordfish\n    at swordfish'\n{frames}"
    assert in_node("maskStack(given)", stack) == f"Error: no card '***'\n{frames}"


def test_a_digest_depends_on_the_key():
    span = SPANS[1]
    assert (
        Masker(PROBE_ATTRIBUTES, b"key").span(*span) == MASKER.span(*span) != Masker(PROBE_ATTRIBUTES, b"x").span(*span)
    )


def failed_post(value, start):
    return fetch(f"https://pay.test/cards/{value}", start, 200, method="POST", error="HTTP 503")


@pytest.mark.parametrize("through_the_probe", [False, True])
@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda value, start: query(f"SELECT * FROM cards WHERE number = '{value}'", start, 200), "duplicate_call"),
        (lambda value, start: fetch(f"https://pay.test/cards?number={value}", start, 200), "duplicate_call"),
        (failed_post, "retries"),
    ],
)
def test_calls_that_are_masked_alike_are_still_told_apart_by_their_values(call, kind, through_the_probe):
    def found(values):
        calls = [call(value, 5 + 200 * position) for position, value in enumerate(values)]
        for one in calls if through_the_probe else ():
            one.name, one.tags = MASKER.span(one.name, one.tags)
        return kinds(analysed(request(620, *calls)))

    assert kind in found([41111111] * 3)
    assert kind not in found([41111111, 42222222, 43333333])
