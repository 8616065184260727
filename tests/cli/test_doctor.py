import json
import re
import sys

import pytest

from tests.llm_worker.tools.mcp.conftest import SERVER
from tests.support.openid_provider import serve_provider
from tests.support.provider import refuses
from tests.support.redis_servers import free_port
from tests.support.speech_api import serve_speech_api

KEY = "sk-a-secret-key"
TOOLS = '''
from tabmate import tool

@tool
def stock(item: str) -> int:
    """How many there are."""
    return 1
'''


def only(findings, pattern):
    [finding] = findings
    assert re.search(pattern, finding), finding


async def test_a_sound_set_up_passes_after_each_part_was_really_asked(doctor, provider, start_redis, agent_dir):
    redis = start_redis("appendonly yes", "requirepass a-secret-word")
    async with serve_speech_api() as speech:
        with serve_provider() as openid:
            found = await doctor(
                redis_url=f"redis://:a-secret-word@127.0.0.1:{redis.port}",
                model_name="first",
                fallback_models="second",
                openai_whisper_api_base=f"{speech.url}/v1",
                openid_url=openid.url,
                openid_client_id="tabmate",
                api_keys="ci:a-long-and-secret-key",
                agent_dir=agent_dir(TOOLS, contactEmail="help@example.com"),
            )
    assert (found["fault"], found["note"]) == ([], [])
    assert "Agent: tools.py offers stock." in found["ok"]
    assert [request.body["model"] for request in provider.requests] == ["first", "second"]
    assert (len(speech.requests), openid.discoveries) == (1, 1)


async def test_with_nothing_set_it_passes_and_leaves_nothing_behind(doctor, tmp_path):
    found = await doctor(openai_api_base="", openai_api_key="")
    assert (found["fault"], found["note"]) == ([], [])
    assert any(finding.startswith("Model: No provider is set") for finding in found["ok"])
    assert list(tmp_path.iterdir()) == []


async def test_a_misspelt_setting_is_a_fault_and_its_effect_is_noted(doctor, tmp_path):
    (tmp_path / ".env").write_text(f"MODEL_NAME=gpt-4o\nOPENAI_APIKEY={KEY}\n")
    found = await doctor(openai_api_base="", openai_api_key="")
    only(found["fault"], r"line 2: OPENAI_APIKEY is not a setting. Did you mean OPENAI_API_KEY\?")
    only(found["note"], "The model gpt-4o is not used")


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ({"temperature": "warm", "planning": "maybe"}, "^Settings: TEMPERATURE: .* PLANNING: "),
        ({"rate_limit": "lots"}, "^Settings: RATE_LIMIT must be one rate"),
        ({"openai_api_key": f"“{KEY}”"}, "^Settings: OPENAI_API_KEY: .*curly quote"),
        ({"agent_dir": "nowhere"}, "^Agent: AGENT_DIR: there is no folder .*tabmate init"),
        ({"data_dir": f"{__file__}/data"}, "^Redis: DATA_DIR: .* Choose another"),
        ({"redis_url": "redis://:a-secret/word@127.0.0.1:1"}, "^Redis: REDIS_URL .*%2F"),
        ({"openai_api_base": "", "openai_api_key": "", "local_model": "gone.gguf"}, "^Model: LOCAL_MODEL: gone.gguf"),
        ({"embeddings": "api"}, "^Memory: .* gives no embeddings. Correct EMBEDDINGS_MODEL"),
        ({"memory_database_url": "postgres://me:a-secret/word@127.0.0.1:1"}, "^Memory: MEMORY_DATABASE_URL .*%2F"),
    ],
)
async def test_one_wrong_setting_is_one_fault_that_says_what_to_mend(doctor, settings, pattern):
    only((await doctor(**settings))["fault"], pattern)


@pytest.mark.parametrize(
    ("status", "pattern"),
    [
        (401, "refused the copilot's API key. Put a valid key in OPENAI_API_KEY.$"),
        (402, "out of credit. Look at the account"),
        (404, "Correct MODEL_NAME. The nearest names that it offers: scripted.$"),
    ],
)
async def test_a_providers_refusal_names_the_setting(doctor, provider, status, pattern):
    provider.queue(refuses(status, f"Incorrect API key: {KEY}"))
    only((await doctor(model_name="scrpted"))["fault"], f"^Model: scrpted at {provider.url}: .*{pattern}")


async def test_servers_that_are_down_are_all_reported(doctor):
    down = f"127.0.0.1:{free_port()}"
    found = await doctor(
        redis_url=f"redis://:a-secret-word@{down}",
        openai_api_base=f"http://{down}/v1",
        memory_database_url=f"postgresql://me:a-secret-word@{down}/db",
        openid_url=f"http://{down}/realms/team",
        openid_client_id="tabmate",
    )
    assert [finding.split(":")[0] for finding in found["fault"]] == ["Redis", "Model", "Speech", "Memory", "Sign-in"]


async def test_a_redis_that_would_lose_data_is_noted_and_a_wrong_password_is_a_fault(doctor, start_redis):
    redis = start_redis("requirepass a-secret-word", "maxmemory 100mb", "maxmemory-policy allkeys-lru")
    found = await doctor(redis_url=f"redis://:a-secret-word@127.0.0.1:{redis.port}")
    assert re.findall("`(.*?)`", "".join(found["note"])) == ["appendonly yes", "maxmemory-policy noeviction"]
    only((await doctor(redis_url=f"redis://:another-secret@127.0.0.1:{redis.port}"))["fault"], "refused .* password")


async def test_a_sentinel_taken_for_a_redis_is_told_apart(doctor, start_redis):
    only((await doctor(redis_url=f"redis://127.0.0.1:{start_redis(sentinel=True).port}"))["fault"], "is a Sentinel")


async def test_a_speech_api_that_refuses_is_a_fault_and_a_chat_server_without_one_is_not(doctor, provider):
    async with serve_speech_api() as speech:
        speech.refuse(401, KEY)
        only((await doctor(openai_whisper_api_base=f"{speech.url}/v1"))["fault"], "^Speech: .*OPENAI_WHISPER_API_KEY")
        speech.refuse(404)
        found = await doctor(openai_api_base=f"{speech.url}/v1")
    assert "Speech: openai/whisper-base runs on this machine." in found["ok"]
    only(found["fault"], "^Model: ")


async def test_an_issuer_that_serves_no_configuration_is_a_fault(doctor):
    with serve_provider() as openid:
        openid.outage = (404, "")
        found = await doctor(openid_url=openid.url, openid_client_id="tabmate")
    only(found["fault"], "^Sign-in: .*answered 404.*set OPENID_URL to its issuer")


async def test_postgres_is_asked_whether_memories_can_be_kept(doctor, postgres_server):
    assert "Memory: Kept in Postgres" in "".join((await doctor(memory_database_url=postgres_server))["ok"])
    only((await doctor(memory_database_url=f"{postgres_server}_gone"))["fault"], "does not exist")


async def test_faults_in_the_agent_folder_name_their_file_and_quote_no_secret(doctor, agent_dir):
    folder = agent_dir("import os\nraise RuntimeError(os.environ['OPENAI_API_KEY'])")
    only((await doctor(agent_dir=folder))["fault"], r"tools.py, line 2: RuntimeError: \*\*\*")

    (agent_dir(TOOLS) / "mcp.json").write_text(json.dumps({"mcpServers": {"files": {"command": "no-such-program"}}}))
    only((await doctor(agent_dir=folder))["fault"], "server files: there is no program no-such-program")


async def test_mcp_tools_that_write_without_asking_are_named(doctor, agent_dir):
    folder = agent_dir()
    shop = {
        "command": sys.executable,
        "args": [SERVER],
        "includeTools": ["add", "die", "pid"],
        "confirm": ["pid", "dye"],
    }
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": shop}}))

    notes = "\n".join((await doctor(agent_dir=folder))["note"])

    assert "run without asking the user: die." in notes
    assert '"confirm" names dye,' in notes
