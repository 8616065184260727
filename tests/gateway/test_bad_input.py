"""Bad input gets a 4xx whose `detail` the extension can show, and costs no model call."""

import pytest

BODIES = {
    "broken JSON": (b'{"question": "Hi', 400, "not valid JSON"),
    "not UTF-8": (b'{"question": "\xff"}', 400, "not valid JSON"),
    "half a character": (rb'{"question": "\ud83d"}', 400, "not valid JSON"),
    "too deep": (b'{"question": "Hi", "x": ' + b"[" * 300 + b"]" * 300 + b"}", 400, "recursion"),
    "NaN": (b'{"question": NaN}', 400, "not valid JSON"),
    "no body": (b"", 400, "must be a JSON object"),
    "a list": ([], 400, "must be a JSON object"),
    "no question": ({}, 400, "question: Field required"),
    "a number": ({"question": 7}, 400, "question: Input should be a valid string"),
    "too long": ({"question": "x" * 100_001}, 400, "100000 characters"),
    "far too long": ({"question": "x" * 3_000_000}, 413, "larger than 2 MB"),
}


def refusal(response):
    assert response.headers["content-type"] == "application/json"
    assert list(response.json) == ["detail"]
    return response.status, response.json["detail"]


async def test_a_bad_question_is_refused_in_a_sentence(copilot, provider):
    client = await copilot()
    path = f"/sessions/{await client.session()}/questions"
    for name, (body, status, words) in BODIES.items():
        got, detail = refusal(await client.post(path, body))
        assert (name, got, words in detail) == (name, status, True), detail
    assert not provider.requests


async def test_a_body_with_no_length_is_refused_at_the_limit(copilot):
    client, chunk = await copilot("gateway"), b"x" * 2**20
    body = b"%x\r\n%b\r\n" % (len(chunk), chunk) * 3  # and no end
    response = await client.post("/sessions", body, {"Content-Length": None, "Transfer-Encoding": "chunked"})
    assert refusal(response)[0] == 413


@pytest.mark.parametrize("session", ["00000000-0000-0000-0000-000000000000", "nope", "%00", "%ff", "a:history", "*"])
async def test_an_unknown_session_is_not_found(copilot, session):
    client = await copilot("gateway")
    for response in (
        await client.get(f"/sessions/{session}"),
        await client.delete(f"/sessions/{session}"),
        await client.post(f"/sessions/{session}/stop"),
        await client.post(f"/sessions/{session}/questions", {"question": "Hi"}),
        await client.get(f"/sessions/{await client.session()}/answers/{session}"),
    ):
        assert refusal(response)[0] == 404


async def test_an_answer_id_cannot_name_another_key(copilot):
    client = await copilot()
    session = await client.session()
    got = await client.ask(session, "Hi")
    assert refusal(await client.get(f"/sessions/{session}/answers/{got.id}:log"))[0] == 404


async def test_unknown_routes_and_methods_are_sentences_too(copilot):
    client = await copilot("gateway")
    assert refusal(await client.get("/nowhere")) == (404, "There is nothing at this address.")
    assert refusal(await client.get("/sessions/any/questions"))[0] == 405


@pytest.mark.parametrize("body", [{"locales": []}, {}, b"", b'\xef\xbb\xbf{"locales": []}'])
async def test_a_session_needs_no_locales(copilot, body):
    client = await copilot("gateway")
    response = await client.post("/sessions", body, {"Content-Type": None})
    assert (response.status, response.json["locales"], response.json["user"]) == (201, [], "local")


async def test_the_longest_question_with_odd_characters_is_answered(copilot, provider):
    client, question = await copilot(), "\x00 🙂\\" * 25_000
    session = await client.session()
    assert not (await client.ask(session, question)).failure
    assert provider.requests[0].messages[-1]["content"] == question == (await client.messages(session))[0]


async def test_without_redis_the_gateway_is_alive_but_not_ready(copilot, tmp_path):
    client = await copilot("gateway", redis_url=f"unix://{tmp_path}/none.sock")
    assert [(await client.get(path)).status for path in ("/healthz", "/manifest.json", "/logo.png")] == [200] * 3
    assert refusal(await client.get("/readyz"))[0] == 503
    response = await client.post("/sessions", {})
    assert (refusal(response)[0], response.headers["retry-after"]) == (503, "5")
