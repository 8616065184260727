import json

import pytest

from tabmate.analysis.masking.text import mask_json
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.text import mask_name
from tests.support.trace_builders import (
    entry,
    fetch,
    flatten,
    har,
    jaeger,
    otlp,
    protobuf,
    report_on,
    request,
    span,
    zipkin,
)


@pytest.mark.parametrize(
    "text", ["KeyError: 'price'", "GET /orders/{id}", "Basic authentication failed", "Token::verify", "GET /users/:id?"]
)
def test_harmless_text_is_left_alone(text):
    assert mask_message(text) == mask_name(text) == text


@pytest.mark.parametrize("save", [otlp, protobuf, jaeger, zipkin])
def test_no_secret_reaches_the_report_from_any_part_of_a_span(save):
    statement = "UPDATE users SET password = 'hunter2' WHERE card = 4111111111111111"
    tags = {
        "http.request.header.cookie": "hunter2",
        "app.note": "hunter2",
        "enduser.id": "hunter2",
        "session.id": "hunter2",
    }
    root = request(
        3000,
        span(statement, 0, 1500, tags={"db.query.text": statement, "db.query.parameter.0": "hunter2"}),
        span("HSET user hunter2", 0, 5, tags={"db.system": "redis", "db.statement": "HSET user hunter2"}),
        fetch("https://ann:hunter2@api/pay;jsessionid=hunter2?sig=hunter2#hunter2", 1500, 1400, error="token=hunter2"),
        name="GET /login?code=hunter2",
        tags=tags,
    )
    text = report_on(save(flatten(root))).model_dump_json()
    assert "UPDATE users SET password = ? WHERE card = ?" in text
    assert "hunter2" not in text
    assert "4111" not in text


def test_nothing_of_a_hars_bodies_cookies_or_headers_reaches_the_report():
    login = entry("https://ann:hunter2@a/login?t=hunter2", 0, 2000, status=302, headers={"Set-Cookie": "hunter2"})
    login["request"] |= {"postData": {"text": "hunter2"}, "cookies": [{"name": "a", "value": "hunter2"}]}
    login["response"] |= {"content": {"text": "hunter2"}, "redirectURL": "/?t=hunter2"}
    text = report_on(har(login, entry("data:text/plain,hunter2", 0, 1))).model_dump_json()
    assert "GET https://a/login" in text
    assert "hunter2" not in text


def test_terminal_escapes_and_reordering_marks_do_not_survive_reading():
    assert mask_name("a\x1b[2Jb\r\nc\u202ed") == "a [2Jb c d"


def test_other_json_keeps_its_facts_and_loses_its_secrets():
    value = {
        "order": {"id": 17, "on": "2026-03-01", "author": "Ann", "cardNumber": 4111, "accessToken": ["hunter2"]},
        "headers": [{"name": "X-Api-Key", "value": "hunter2"}, {"name": "Accept", "value": "text/html"}],
        "next": "https://a/hunter2x9Zk3?sig=hunter2",
    }
    assert mask_json(value, budget=100) == {
        "order": {"id": 17, "on": "2026-03-01", "author": "Ann", "cardNumber": "***", "accessToken": "***"},
        "headers": [{"name": "X-Api-Key", "value": "***"}, {"name": "Accept", "value": "text/html"}],
        "next": "https://a/***?sig=***",
    }
    assert len(json.dumps(mask_json([[1] * 1000] * 1000, budget=100))) < 400
