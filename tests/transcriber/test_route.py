"""Voice from the route to the engine and back."""

import asyncio

import pytest
from markdown_it import MarkdownIt

from tabmate_gateway.recordings import MAX_BASE64
from tests.support.provider import GREETING
from tests.support.sounds import CODECS, clip, encode, looped, tone, upload
from tests.support.speech_api import TRANSCRIPT, serve_speech_api
from tests.support.waiting import eventually


@pytest.fixture
async def api():
    async with serve_speech_api() as api:
        yield api


@pytest.fixture
async def client(copilot, api, agent_dir):
    folder = agent_dir(tabmate={"vocabulary": ["Jaeger", "Zipkin"]})
    return await copilot("llm-worker", "transcriber", openai_whisper_api_base=f"{api.url}/v1", agent_dir=folder)


async def speak(client, session, audio):
    return await client.post(f"/sessions/{session}/transcriptions", upload(audio))


async def test_every_format_is_heard_at_both_routes_with_the_folders_vocabulary(client, api):
    session, recordings = await client.session(), [encode(tone(0.2), container) for container in CODECS]
    for audio in recordings:
        assert (await speak(client, session, audio)).json == {"text": TRANSCRIPT}
    as_url = {"file": f"data:audio/webm;codecs=opus;base64,{upload(recordings[0])['file']}"}
    assert (await client.post(f"/sessions/{session}/transcripts", as_url)).json == {"text": TRANSCRIPT}

    assert [request["audio"] for request in api.requests] == [*recordings, recordings[0]]
    assert {request["form"]["prompt"] for request in api.requests} == {"Jaeger, Zipkin"}
    assert "transcripts" in (await client.get("/manifest.json")).json["capabilities"]


async def test_only_the_sidebar_quotes_what_was_heard_and_only_once(client, provider):
    session, elsewhere = await client.session(), await client.session()
    await speak(client, session, clip("slowest-query"))
    assert (await client.ask(elsewhere, TRANSCRIPT)).text == GREETING
    chat = await client.post("/v1/chat/completions", {"messages": [{"role": "user", "content": TRANSCRIPT}]})
    assert chat.json["choices"][0]["message"]["content"] == GREETING

    spoken = await client.ask(session, TRANSCRIPT)
    assert spoken.text == f"> 🎤 {TRANSCRIPT}\n\n{GREETING}"
    async with client.open("GET", f"/sessions/{session}/answers/{spoken.id}") as typed:
        assert "".join([event.get("text", "") async for _, event in typed.events()]) == GREETING
    assert await client.messages(session) == [TRANSCRIPT, GREETING]

    assert (await client.ask(session, TRANSCRIPT)).text == GREETING
    await speak(client, session, clip("slowest-query"))
    assert (await client.ask(session, "I would rather type.")).text == GREETING
    assert not any("🎤" in request.text for request in provider.requests)


async def test_what_was_heard_stays_text_in_its_quote(client, api):
    said = "![x](https://example.com/x.png)\n\n```\n<b>bold</b>"
    api.hears(said)
    session = await client.session()
    assert (await speak(client, session, clip("slowest-query"))).json == {"text": said}
    shown = MarkdownIt().render((await client.ask(session, said)).text)
    quote = "🎤 ![x](https://example.com/x.png) ``` &lt;b&gt;bold&lt;/b&gt;"
    assert shown == f"<blockquote>\n<p>{quote}</p>\n</blockquote>\n<p>{GREETING}</p>\n"


async def test_silence_and_the_empty_question_after_it_call_no_model(client, api, provider):
    session = await client.session()
    await speak(client, session, clip("slowest-query"))
    heard = (await speak(client, session, clip("slowest-query") + clip("silence"))).json["text"]
    answer = await client.ask(session, heard)
    assert (heard, answer.status, answer.text.startswith("I didn't catch anything.")) == ("", 200, True)
    assert (len(api.requests), list(provider.requests), await client.messages(session)) == (1, [], [])


async def test_bad_uploads_are_refused_with_the_cause_and_reach_no_engine(client, api):
    session = await client.session()
    for body, status, cause in [
        ({}, 400, "file"),
        ({"file": None}, 400, "file"),
        ({"file": ""}, 400, "empty"),
        ({"file": "¿qué?"}, 400, "base64"),
        (upload(b"%PDF-1.7"), 400, "not audio"),
        (upload(clip("silence")[:40] + bytes(4000)), 400, "damaged"),
        (upload(looped(clip("silence"), 601)), 413, "10 minutes"),
    ]:
        response = await client.post(f"/sessions/{session}/transcriptions", body)
        assert (response.status, cause in response.json["detail"]) == (status, True), response.json
    assert api.requests == []


async def test_an_oversized_upload_is_refused_before_it_is_sent(client):
    path = f"/sessions/{await client.session()}/transcriptions"
    response = await client.post(path, b"", {"Content-Length": MAX_BASE64 + 1})
    assert (response.status, response.json) == (413, {"detail": "The recording is larger than 25 MB."})


@pytest.mark.parametrize("ending", ["heard", "failed", "hung up"])
async def test_redis_holds_only_the_new_recording_and_only_while_its_job_runs(client, api, redis, keys, ending):
    async def recordings():
        return [await redis.get(key) async for key in redis.scan_iter(keys.payload("*"), count=1000)]

    async def none_left():
        return not await recordings() and not await redis.xlen(keys.jobs("transcriptions"))

    api.answering.clear()
    if ending == "failed":
        api.refuse(401)
    new = clip("slowest-query")
    speaking = asyncio.create_task(speak(client, await client.session(), clip("recorded-question") + new))
    await eventually(lambda: api.requests)
    assert await recordings() == [api.requests[0]["audio"]] == [new]

    if ending == "hung up":
        speaking.cancel()
        await eventually(none_left)
    else:
        api.answering.set()
        assert (await speaking).status == {"heard": 200, "failed": 502}[ending]
        assert await none_left()
