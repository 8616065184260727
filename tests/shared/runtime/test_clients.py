import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tabmate.runtime.clients import openai_client
from tabmate.runtime.settings import Provider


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
        provider = Provider(kind, str(given.make_url("/openai/v1")), "sk-secret", ("model",), version)
        async with openai_client(provider) as client:
            await client.models.list()

    assert had_the_key == [True, False]
