import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tabmate.runtime.clients import openai_client
from tabmate.runtime.settings import Provider, Settings
from tabmate_transcriber.transcriber import speech_provider


@pytest.mark.parametrize(("kind", "version"), [("compatible", None), ("azure", None), ("azure", "2024-10-21")])
async def test_a_key_does_not_follow_a_redirect_to_another_host(kind, version):
    had_the_key = []

    async def answer(request):
        had_the_key.append(any("sk-secret" in value for value in request.headers.values()))
        if request.url.port == given.port:
            raise web.HTTPTemporaryRedirect(other.make_url("/models"))
        return web.json_response({"data": []})

    def server():
        app = web.Application()
        app.router.add_get("/{path:.*}", answer)
        return TestServer(app)

    async with server() as given, server() as other:
        provider = Provider(
            kind, str(given.make_url("/openai/v1")), "sk-secret", ("model",), version, "Proxy-Key: sk-secret"
        )
        async with openai_client(provider) as client:
            await client.models.list()

    assert had_the_key == [True, False]


@pytest.mark.parametrize(("speech", "is_sent"), [("http://chat.test/speech", True), ("http://speech.test/v1", False)])
async def test_custom_headers_go_only_to_the_chats_host(monkeypatch, speech, is_sent):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Team: shop\nProxy-Key: sk:secret")
    settings = Settings(openai_api_base="http://chat.test/v1", openai_whisper_api_base=speech)

    async with openai_client(speech_provider(settings)) as voice, openai_client(settings.provider) as chat:
        assert chat.default_headers["Proxy-Key"] == "sk:secret"
        assert ("Proxy-Key" in voice.with_options(max_retries=2).default_headers) == is_sent
