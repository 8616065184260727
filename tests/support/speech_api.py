"""A scripted transcription API that notes what it was sent."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.test_utils import TestServer

TRANSCRIPT = "Why is this page slow?"


@dataclass
class SpeechApi:
    url: str = ""
    replies: list = field(default_factory=list)  # used up first
    requests: list = field(default_factory=list)
    answering: asyncio.Event = field(default_factory=asyncio.Event)  # clear it to hold the replies back

    async def handle(self, request):
        form = dict(await request.post())
        with (upload := form.pop("file")).file as file:
            sent = {"audio": file.read(), "filename": upload.filename}
        self.requests.append({"path": request.path_qs, "headers": request.headers, "form": form, **sent})
        await self.answering.wait()
        return self.replies.pop(0) if self.replies else web.json_response({"text": f" {TRANSCRIPT}\n"})

    def hears(self, text):
        self.replies.append(web.json_response({"text": text}))

    def refuse(self, status, message="No.", times=1):
        body, headers = {"error": {"message": message}}, {"retry-after-ms": "1"}
        self.replies += [web.json_response(body, status=status, headers=headers) for _ in range(times)]


@asynccontextmanager
async def serve_speech_api():
    api, app = SpeechApi(), web.Application(client_max_size=1 << 26)
    app.router.add_post("/{prefix:.*}/audio/transcriptions", api.handle)
    async with TestServer(app) as server:
        api.url = f"http://127.0.0.1:{server.port}"
        api.answering.set()
        yield api
