import pytest
from aiohttp import web

from tabmate.errors import SetupError, TabmateError
from tabmate.runtime.settings import OPENAI_URL, Provider, Settings
from tabmate_transcriber.local import choose_language
from tabmate_transcriber.transcriber import Transcriber, speech_provider
from tests.support.sounds import CODECS, clip, encode, tone
from tests.support.speech_api import TRANSCRIPT, serve_speech_api

CHAT, SPEECH = "https://chat.openai.azure.com", "https://speech.openai.azure.com"
AZURE = {"openai_api_base": CHAT, "openai_api_key": "k", "openai_api_version": "v1", "azure_deployment_name": "gpt"}
OWN_RESOURCE = {"openai_whisper_api_base": SPEECH, "openai_whisper_api_key": "w", "openai_whisper_api_version": "v2"}
DEPLOYED = {"azure_whisper_deployment_name": "ears"}
SERVER = "https://server.example/v1"
OTHER_PORT = "https://server.example:8443/v1"
ON_SERVER = {"openai_api_base": "https://SERVER.example:443/chat/v1", "openai_api_key": "k"}
BOTH_NAMES = ("gpt-transcribe", "whisper-1")


@pytest.fixture
async def api():
    async with serve_speech_api() as api:
        yield api


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ({}, None),
        ({"openrouter_api_key": "r"}, None),
        ({"openrouter_api_key": "r", "openai_api_key": "k"}, None),
        ({"openai_api_key": "k", "transcriber": "local"}, None),
        (AZURE, None),
        (AZURE | OWN_RESOURCE, None),
        (AZURE | {"openai_api_base": "https://proxy.example"}, None),
        ({"openai_api_key": "k", "model_name": "gpt"}, Provider("openai", OPENAI_URL, "k", ("gpt-transcribe",))),
        (
            {"openrouter_api_key": "r", "openai_whisper_api_key": "w"},
            Provider("openai", OPENAI_URL, "w", ("gpt-transcribe",)),
        ),
        (
            {"openrouter_api_key": "r", "openai_api_key": "k", "transcriber": "api"},
            Provider("openai", OPENAI_URL, "k", ("gpt-transcribe",)),
        ),
        ({"openai_api_base": SERVER, "whisper_model": "large"}, Provider("compatible", SERVER, "", ("large",))),
        (AZURE | {"openai_whisper_api_base": SERVER}, Provider("compatible", SERVER, "", BOTH_NAMES)),
        ({"openai_api_key": "k", "openai_whisper_api_base": SERVER}, Provider("compatible", SERVER, "", BOTH_NAMES)),
        (ON_SERVER | {"openai_whisper_api_base": SERVER}, Provider("compatible", SERVER, "k", BOTH_NAMES)),
        (ON_SERVER | {"openai_whisper_api_base": OTHER_PORT}, Provider("compatible", OTHER_PORT, "", BOTH_NAMES)),
        (ON_SERVER | {"openai_whisper_api_base": OPENAI_URL}, Provider("openai", OPENAI_URL, "", ("gpt-transcribe",))),
        (ON_SERVER | {"openai_whisper_api_key": "w"}, None),
        (AZURE | DEPLOYED | {"openai_whisper_api_base": SPEECH}, Provider("azure", SPEECH, "", ("ears",), "v1")),
        (AZURE | DEPLOYED, Provider("azure", CHAT, "k", ("ears",), "v1")),
        (AZURE | DEPLOYED | OWN_RESOURCE, Provider("azure", SPEECH, "w", ("ears",), "v2")),
    ],
)
def test_the_settings_alone_choose_the_engine(settings, chosen):
    assert speech_provider(Settings(**settings)) == chosen


@pytest.mark.parametrize(
    ("settings", "missing"),
    [({}, "OPENAI_WHISPER_API_KEY"), (AZURE, "AZURE_WHISPER_DEPLOYMENT_NAME"), (DEPLOYED, "OPENAI_WHISPER_API_BASE")],
)
def test_insisting_on_an_api_that_is_not_set_up_names_what_is_missing(settings, missing):
    with pytest.raises(SetupError, match=missing):
        speech_provider(Settings(transcriber="api", **settings))


async def test_the_api_gets_each_recording_as_it_came_with_the_vocabulary_and_no_language(api):
    recordings = {f"recording.{container}": encode(tone(0.2), container) for container in CODECS}
    async with Transcriber(
        Settings(openai_api_base=f"{api.url}/v1", openai_api_key="k"), ["Jaeger", "Zipkin"]
    ) as transcriber:
        assert {await transcriber.transcribe(audio, ["en-US"]) for audio in recordings.values()} == {TRANSCRIPT}
    assert {request["filename"]: request["audio"] for request in api.requests} == recordings
    assert api.requests[0]["form"] == {"model": "gpt-transcribe", "prompt": "Jaeger, Zipkin"}
    assert api.requests[0]["headers"]["authorization"] == "Bearer k"


async def test_azure_whisper_is_asked_at_its_own_deployment_with_its_own_key(api):
    async with Transcriber(
        Settings(**AZURE | DEPLOYED | OWN_RESOURCE | {"openai_whisper_api_base": api.url})
    ) as transcriber:
        assert await transcriber.transcribe(clip("slowest-query")) == TRANSCRIPT
    (request,) = api.requests
    assert request["path"] == "/openai/deployments/ears/audio/transcriptions?api-version=v2"
    assert request["headers"]["api-key"] == "w"


async def test_silence_is_empty_and_is_not_sent(api):
    async with Transcriber(Settings(openai_api_base=f"{api.url}/v1")) as transcriber:
        assert await transcriber.transcribe(clip("silence")) == ""
    assert api.requests == []


async def test_a_passing_failure_is_tried_again(api):
    api.refuse(429)
    api.refuse(500)
    async with Transcriber(Settings(openai_api_base=f"{api.url}/v1")) as transcriber:
        assert await transcriber.transcribe(clip("slowest-query")) == TRANSCRIPT


@pytest.mark.parametrize(("status", "said"), [(401, "API key"), (429, "over its limit"), (500, "status 500")])
async def test_a_lasting_failure_is_a_plain_sentence_without_the_providers_words(api, status, said):
    api.refuse(status, "Incorrect key: sk-secret", times=3)
    async with Transcriber(Settings(openai_api_base=f"{api.url}/v1")) as transcriber:
        with pytest.raises(TabmateError, match=said) as failure:
            await transcriber.transcribe(clip("slowest-query"))
    assert (failure.value.status, "sk-secret" in failure.value.message) == (502, False)


@pytest.mark.parametrize(
    "lack",
    [
        lambda api: api.refuse(404),
        lambda api: api.refuse(400, "Invalid model name passed in model=…", times=2),
        lambda api: api.replies.append(web.Response(text="<html>", content_type="text/html")),
    ],
    ids=["no route", "no model", "a web page"],
)
async def test_a_chat_server_with_no_speech_api_is_asked_once_and_then_left_for_local_whisper(api, lack):
    lack(api)
    refusals = len(api.replies)
    async with Transcriber(Settings(openai_api_base=f"{api.url}/v1")) as transcriber:
        # Local Whisper finds no speech in a tone, and needs no model to say so.
        assert [await transcriber.transcribe(encode(tone(1))) for _ in range(2)] == ["", ""]
    assert len(api.requests) == refusals


async def test_a_server_that_knows_only_whispers_name_is_asked_by_that_name_from_then_on(api):
    api.refuse(404, "Model 'gpt-transcribe' is not installed")
    async with Transcriber(Settings(openai_whisper_api_base=f"{api.url}/v1")) as transcriber:
        assert [await transcriber.transcribe(clip("slowest-query")) for _ in range(2)] == [TRANSCRIPT] * 2
    assert [request["form"]["model"] for request in api.requests] == ["gpt-transcribe", "whisper-1", "whisper-1"]


async def test_a_chat_server_that_has_transcribed_is_not_left_over_one_404(api):
    async with Transcriber(Settings(openai_api_base=f"{api.url}/v1")) as transcriber:
        await transcriber.transcribe(clip("slowest-query"))
        api.refuse(404)
        with pytest.raises(TabmateError, match="no such route"):
            await transcriber.transcribe(clip("slowest-query"))
        assert await transcriber.transcribe(clip("slowest-query")) == TRANSCRIPT


@pytest.mark.parametrize("choice", [{"transcriber": "api"}, {"openai_whisper_api_base": True}])
async def test_a_speech_api_that_was_chosen_is_never_quietly_replaced(api, choice):
    api.refuse(404)
    choice = {name: f"{api.url}/v1" if value is True else value for name, value in choice.items()}
    async with Transcriber(Settings(openai_api_base=f"{api.url}/v1", **choice)) as transcriber:
        with pytest.raises(TabmateError, match="Whisper settings"):
            await transcriber.transcribe(clip("slowest-query"))


@pytest.mark.parametrize(
    ("detected", "locales", "language"),
    [
        ({"es": 0.9, "en": 0.05}, ["en-US"], "es"),
        ({"cy": 0.5, "en": 0.3}, ["en-US"], "en"),
        ({"gl": 0.5, "es": 0.3, "en": 0.1}, ["en", "ES_uy"], "es"),
        ({"cy": 0.5, "en": 0.3}, [], "cy"),
    ],
)
def test_the_browsers_language_settles_only_a_close_call(detected, locales, language):
    assert choose_language([(f"<|{code}|>", odds) for code, odds in detected.items()], locales) == language
