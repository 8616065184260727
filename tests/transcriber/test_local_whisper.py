"""Real speech through the real default model."""

import asyncio
import re

import numpy as np
import pytest

from tabmate.errors import Unavailable
from tabmate.runtime.settings import Settings
from tabmate_transcriber.audio import decode
from tabmate_transcriber.transcriber import Transcriber
from tests.support.provider import GREETING
from tests.support.sounds import RATE, clip, encode, hiss, upload

pytestmark = [pytest.mark.model, pytest.mark.timeout(600)]

QUESTION = "which query was the slowest in this trace"


async def hear(audio, vocabulary=(), **settings):
    async with Transcriber(Settings(**settings), vocabulary) as transcriber:
        return words(await transcriber.transcribe(audio, ["en-US"]))


def words(text):
    return " ".join(re.findall(r"\w+", text.lower()))


async def test_workers_that_start_together_fetch_the_model_once_and_a_spoken_question_is_answered(
    copilot, processes, tmp_path
):
    empty_caches = {"xdg_cache_home": tmp_path / "cache", "hf_hub_cache": tmp_path / "hub"}
    workers = processes.workers(2, "transcriber", transcriber="local", worker_capacity=1, **empty_caches)
    client = await copilot()
    sessions = [await client.session() for _ in workers]
    body = upload(clip("recorded-question") + clip("slowest-query"))  # the first was discarded
    replies = await asyncio.gather(*(client.post(f"/sessions/{session}/transcriptions", body) for session in sessions))

    assert [words(reply.json["text"]) for reply in replies] == [QUESTION, QUESTION]
    logs = [worker.log.read_text() for worker in workers]
    assert [log.count("Job ended") for log in logs] == [1, 1]
    assert sorted(log.count("Downloaded openai/whisper-base") for log in logs) == [0, 1]
    quote, answer = (await client.ask(sessions[0], replies[0].json["text"])).text.split("\n\n")
    assert (words(quote), answer) == (QUESTION, GREETING)


async def test_a_long_recording_lets_a_short_one_through():
    question = decode(clip("slowest-query")).samples / 32768
    async with Transcriber(Settings()) as transcriber:
        long = asyncio.create_task(transcriber.transcribe(encode(np.tile(question, 60))))
        await transcriber.transcribe(clip("slowest-query"))  # by its end, the long one has begun
        assert words(await transcriber.transcribe(clip("slowest-query"))) == QUESTION
        assert long.cancel()


async def test_a_user_whose_browser_is_in_english_can_speak_spanish():
    assert (await hear(clip("spanish"))).startswith("hola buenos días")  # the rest is too robotic for this model


async def test_the_vocabulary_mends_product_names():
    assert "jaeger" not in await hear(clip("product-names"))
    assert "jaeger and zipkin" in await hear(clip("product-names"), ["Zipkin", "Tabmate", "Jaeger"])


async def test_speech_after_a_long_pause_is_heard_too():
    question = decode(clip("slowest-query")).samples / 32768
    assert await hear(encode(np.concatenate([question, np.zeros(40 * RATE), question]))) == f"{QUESTION} {QUESTION}"


async def test_noise_is_not_made_into_words():
    assert await hear(encode(hiss(3, -30)), ["Jaeger"]) == ""


async def test_a_folder_that_holds_no_model_is_a_plain_error(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(Unavailable, match="WHISPER_MODEL"):
        await hear(clip("slowest-query"), whisper_model=str(tmp_path))
