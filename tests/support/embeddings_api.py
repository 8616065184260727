"""A scripted embeddings API."""

import asyncio
import zlib
from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web
from aiohttp.test_utils import TestServer as Server

TOPICS = [("dog", "pet"), ("volvo", "car")]


@asynccontextmanager
async def serve_embeddings():
    """Texts on one topic point one way. All share a large part, as with real models whose cosines never go low."""
    state = SimpleNamespace(up=True, seen=[], calls=0, open=asyncio.Event())
    state.open.set()

    def vector(text, size):
        topics = [n for n, words in enumerate(TOPICS) if any(word in text.lower() for word in words)]
        own = topics[0] if topics else len(TOPICS) + zlib.crc32(text.encode()) % (size - 3)
        return [float(n == own) for n in range(size - 1)] + [2.0]

    async def embeddings(request):
        body = await request.json()
        if not state.up:
            return web.json_response({"error": {"message": "down"}}, status=400)
        state.seen += body["input"]
        state.calls += 1
        await state.open.wait()
        size = {"small": 200, "large": 300}[body["model"]]
        data = [{"index": n, "embedding": vector(text, size)} for n, text in enumerate(body["input"])]
        del data[0]["index"]  # as Gemini does
        return web.json_response({"data": data[::-1]})

    app = web.Application()
    app.router.add_post("/v1/embeddings", embeddings)
    async with Server(app) as server:
        state.settings = {
            "embeddings": "api",
            "embeddings_model": "small",
            "openai_api_base": str(server.make_url("/v1")),
        }
        yield state
