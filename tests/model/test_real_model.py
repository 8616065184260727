"""With no provider: the download, the conversion, llama.cpp, and a real model's words through Redis."""

import json

import pytest

from tests.support.client import Client
from tests.support.commands import children, living, run, up
from tests.support.processes import Processes

pytestmark = [pytest.mark.model, pytest.mark.timeout(600)]


async def test_the_local_model_answers_a_question_and_a_follow_up_that_depends_on_it(tmp_path):
    settings = {
        "local_model": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "system_prompt": "You are a helpful assistant.",
        "temperature": 0,
        "max_tokens": 40,
        "embeddings": "none",
        "memory_enabled": False,
    }
    with Processes(tmp_path, data_dir=tmp_path / "data", **settings) as processes:
        tabmate = up(processes)
        session = await tabmate.client.session()
        first = await tabmate.client.ask(session, "What is the capital of France?", timeout=500)
        assert "Paris" in first.text
        # Each word up to "Paris" is about 50 times as likely as the next best, so no CPU's rounding changes the answer.
        follow_up = "What is the population of that city?"
        assert "Paris" in (await tabmate.client.ask(session, follow_up, timeout=200)).text
        assert "Paris" not in (await tabmate.client.ask(await tabmate.client.session(), follow_up, timeout=200)).text

        code, said = run(processes, "status")
        assert code == 0
        assert "Local model: SmolLM2-135M-Instruct, ready." in said

        logged = [json.loads(line) for line in tabmate.log.read_text().splitlines() if line.startswith("{")]
        [url] = [entry["url"].removesuffix("/v1") for entry in logged if "key_file" in entry]
        request = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        for key, status in [(None, 401), ((tmp_path / "data" / "local-model.key").read_text(), 200)]:
            assert (await Client(url, key).post("/v1/chat/completions", request)).status == status

        started = children(tabmate)
        tabmate.terminate()
        assert (tabmate.wait(30), living(started)) == (0, [])
