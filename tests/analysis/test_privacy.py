import json

import pytest

from tabmate.analysis.masking.text import mask_json
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.statements import mask_statement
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
    ("statement", "masked"),
    [
        (
            "SELECT *\n  FROM t1 WHERE a = 'it''s' AND b=-1.5e+3 LIMIT 10",
            "SELECT * FROM t1 WHERE a = ? AND b=-? LIMIT ?",
        ),
        ("SELECT a_1 FROM t WHERE b=$1 AND c = :2 AND d=@p3 AND e=%(id_4)s", None),
        ('SELECT "t"."a", "b" FROM "t" WHERE "t"."c" = "u"."d" AND "e" IN (?) ORDER BY "b"', None),
        ('SELECT * FROM `t 1` WHERE a = "x" AND b IN ("y", "z")', "SELECT * FROM `t 1` WHERE a = ? AND b IN (?, ?)"),
        (
            'INSERT INTO "t" ("a") VALUES ("x"), ("y") RETURNING "id"',
            'INSERT INTO "t" ("a") VALUES (?), (?) RETURNING "id"',
        ),
        ("SELECT E'a', N'b', 0xDEAD, $$c$$, $q$d$q$, '1'::int", "SELECT ?, ?, ?, ?, ?, ?::int"),
        (r"SELECT 'C:\', 'x' FROM t", "SELECT ? FROM t"),
        (r"SELECT 'O\'Brien' FROM t", "SELECT ? FROM t"),
        ("SELECT a /* user='ann' */ FROM t -- ann's\nWHERE b = 'cut off", "SELECT a FROM t WHERE b = ?"),
        ("SELECT * FROM t WHERE id = ed7d0ad1-4211-5e9c-2278-0123456789ab", "SELECT * FROM t WHERE id = ?"),
        (
            '{"find": "users", "filter": {"a": "x", "b": {"$in": ["y", 5]}, "c": 7}}',
            '{"find": "users", "filter": {"a": ?, "b": {"$in": [?, ?]}, "c": ?}}',
        ),
        ('db.users.find({pin: 1234, "n":5})', 'db.users.find({pin: ?, "n":?})'),
        ("SET session:abcdef hunter EX 60", "SET session:? ?"),
        ("AUTH hunter", "AUTH ?"),
        ("SET search_path TO shop", None),
        ("HELLO 3 AUTH ann hunter", "HELLO ? ?"),
        (
            "SELECT [Ann's] FROM t WHERE a = 'x' AND [O'Neil] = 'y'",
            "SELECT [Ann's] FROM t WHERE a = ? AND [O'Neil] = ?",
        ),
        ("SELECT ARRAY['x', 'y'], ARRAY [E'z'], a[1]", "SELECT ARRAY[?, ?], ARRAY [?], a[?]"),
        ("SELECT q'[it's]' FROM t WHERE a = 'x'", "SELECT ? FROM t WHERE a = ?"),
        ("SELECT a # ann's\nFROM t WHERE b = 'x'", "SELECT a FROM t WHERE b = ?"),
        ("SELECT {ann's} FROM t WHERE a = 'x'", "SELECT {ann?"),
    ],
)
def test_a_statement_loses_its_literals_and_keeps_its_names(statement, masked):
    assert mask_statement(statement) == (masked or statement)


@pytest.mark.parametrize(
    "message",
    [
        "cannot reach postgres://app:hunter2@db/shop",
        "cannot reach redis://:hun@ter2hunter2@cache",
        "GET https://api/x?key=hunter2&page=2 failed",
        "GET /callback#access_token=hunter2",
        "sent Authorization: Basic hunter2",
        "sent Bearer hunter2hunter2",
        "Cookie: theme=dark; sid=hunter2",
        'bad body {"password": "my hunter2"}',
        "Server=db;Pwd=hunter2;",
        "apiKey: hunter2",
        "rejected eyJhbGciOiJIUzI1NiJ9.hunter2.c2ln",
        "invalid key sk-proj-hunter2hunter2hunter2",
        "GET /reset-password/hunter2hunter2hunter2",
        "Duplicate entry 'hunter2' for key 'email'",
        "duplicate key value violates unique constraint DETAIL: Key (email)=(hunter2) already exists.",
        "(sqlite3.Error) it's locked [SQL: INSERT INTO t VALUES (?)] [parameters: ('hunter2',)]",
        "ERR unknown command 'hello', with args beginning with: '3' 'auth' 'ann' 'hunter2'",
        "Command # 1 (SET key hunter2) of pipeline caused error",
        "could not run AUTH ann hunter2",
        "E11000 duplicate key error index: pin_1 dup key: { pin: hunter2 }",
        "can't run SELECT a FROM t WHERE b = 'hunter2'",
    ],
)
def test_a_message_loses_its_secret(message):
    assert "hunter2" not in mask_message(message)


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
        "order": {"id": 17, "author": "Ann", "cardNumber": 4111, "accessToken": ["hunter2"]},
        "headers": [{"name": "X-Api-Key", "value": "hunter2"}, {"name": "Accept", "value": "text/html"}],
        "next": "https://a/b?sig=hunter2",
    }
    assert mask_json(value, budget=100) == {
        "order": {"id": 17, "author": "Ann", "cardNumber": "***", "accessToken": "***"},
        "headers": [{"name": "X-Api-Key", "value": "***"}, {"name": "Accept", "value": "text/html"}],
        "next": "https://a/b?sig=***",
    }
    assert len(json.dumps(mask_json([[1] * 1000] * 1000, budget=100))) < 400
