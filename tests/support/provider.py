"""A scripted OpenAI-compatible server, cheap enough to be the model in a load test. Loopback only.

It speaks chat completions and the Responses API, and gives one script in the form of whichever is asked.

A test queues `Reply` values. With none queued, the last marker in a user's message, such as `[[id=17 tokens=200]]`,
scripts the answer, which is then `answer(id, tokens)`. A marker's keys:

    id, tokens    which answer, and how long
    rate, ttft    tokens a second (0 is unpaced), and seconds before the first
    tool=NAME     first call this tool with {"id": id}
    resume=1      given its own partial answer, go on from there; without it, start again
"""

import asyncio
import json
import math
import re
import sys
import threading
import time
import zlib
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import orjson

from tests.support.responses_api import ResponseEvents, as_messages

GREETING = "Hello from the provider."
_WORDS = (
    " the", " quick", "ly", " browser", ",", " page", ".", " click", " form", " a", " is", "  ",
    "\n", "\n\n", "end\n", "\n- item", " año", " 日本語", " 🙂", " naïve", ' "q"', " \\", " data:", " ",
)  # fmt: skip
_MARKER = re.compile(r"\[\[((?:\w+=[\w.-]+ ?)+)\]\]")
_TICK = 0.005  # all streams share one timer for each tick


@dataclass
class Reply:
    """`parts` are sent in order: a string as text, a dict as a chunk, bytes as they are, a float as a pause, and a
    `threading.Event` is waited for. With `finish=None` the stream is cut after them."""

    parts: list = field(default_factory=list)
    finish: str | None = "stop"
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


@dataclass
class Thought:
    """A part that is reasoning: an encrypted item of a response, or a completion's `reasoning_content`."""

    text: str


def says(*parts, **options):
    return Reply(list(parts), **options)


def calls(*wanted, text="", thought="", finish="tool_calls"):
    """Each is a tool's name and its arguments, as a dict or as the raw text."""
    fragments = [
        {"index": n, "id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": _text(arguments)}}
        for n, (name, arguments) in enumerate(wanted)
    ]
    opening = filter(None, [thought and Thought(thought), text])
    return Reply([*opening, *(delta(tool_calls=[fragment]) for fragment in fragments)], finish)


def refuses(status, message="scripted failure", *, code=None, param=None, headers=None):
    error = {"message": message, "code": code, "param": param}
    return Reply(status=status, body={"error": error}, headers=headers or {})


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "logprobs": None, "finish_reason": finish}]}


def marker(id, **directives):
    return "[[" + " ".join(f"{name}={value}" for name, value in {"id": id, **directives}.items()) + "]]"


def answer_tokens(id, count):
    state, tokens = zlib.crc32(str(id).encode()), []
    for position in range(count):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        tokens.append(_WORDS[(state >> 16) % len(_WORDS)] if position % 25 else f"<{id}:{position}>")
    return tokens


def answer(id, tokens):
    return "".join(answer_tokens(id, tokens))


@dataclass
class Received:
    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.monotonic)
    outcome: str = "active"  # then "completed" or "aborted"

    @property
    def is_responses(self):
        return "/responses" in self.path

    @property
    def messages(self):
        return as_messages(self.body["input"]) if self.is_responses else self.body["messages"]

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def is_summary(self):
        """One is asked for in the background, from a chat's sixth turn on."""
        return "You keep the notes of a conversation" in str(self.body)

    @property
    def text(self):
        return "\n".join(message["content"] or "" for message in self.messages)


class Provider:
    def __init__(self):
        self.url = ""
        self.requests = deque(maxlen=2000)
        self.script = deque()
        self.respond = None
        """A function from a `Received` to a `Reply` or None. It is asked before the script."""
        self.read_ahead = None
        """Made a list, it gets the requests for one token, which then are not in `requests` and take no reply."""
        self.documents = {"/v1/models": {"object": "list", "data": [{"id": "scripted", "object": "model"}]}}
        """What a GET finds, by path."""
        self._ticks = {}

    def queue(self, *replies):
        self.script.extend(says(reply) if isinstance(reply, str) else reply for reply in replies)

    async def start(self):
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        return server

    @contextmanager
    def in_thread(self):
        started, stopping = threading.Event(), threading.Event()

        async def run():
            server = await self.start()
            started.set()
            await asyncio.to_thread(stopping.wait)
            server.close()

        thread = threading.Thread(target=asyncio.run, args=[run()])
        thread.start()
        started.wait()
        try:
            yield self
        finally:
            stopping.set()
            thread.join()

    async def _serve(self, reader, writer):
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                while not writer.is_closing():
                    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
                    headers = {name.lower(): value.strip() for name, _, value in (li.partition(":") for li in lines)}
                    body, path = await reader.readexactly(int(headers.get("content-length", 0))), first.split()[1]
                    if "/chat/completions" in path or "/responses" in path:
                        await self._chat(Received(path, headers, json.loads(body)), reader, writer)
                    elif "/audio/transcriptions" in path:
                        writer.write(_whole(200, {"text": "This is the transcript."}))
                    elif path in self.documents:
                        writer.write(_whole(200, self.documents[path]))
                    else:
                        writer.write(_whole(404, {"error": {"message": "no such route"}}))
        finally:
            writer.close()

    async def _chat(self, request, reader, writer):
        reply = self._reply_to(request)
        try:
            if reply.body is None:
                await self._stream(request, reply, reader, writer)
            else:
                writer.write(_whole(reply.status, reply.body, reply.headers))
            request.outcome = "completed"
        except ConnectionError:
            request.outcome = "aborted"
            raise

    def _reply_to(self, request):
        if self.read_ahead is not None and request.body.get("max_tokens") == 1:
            self.read_ahead.append(request)
            return says("Hi")
        self.requests.append(request)
        if reply := self.respond and self.respond(request):
            return reply
        # A summary may be asked for between any two questions, so it takes no reply from the script.
        return self.script.popleft() if self.script and not request.is_summary else _marked(request)

    async def _stream(self, request, reply, reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        wire = _ResponsesWire(request) if request.is_responses else _CompletionsWire(request)
        writer.write(wire.begin())
        due, tokens = request.at, 0
        for part in reply.parts:
            if isinstance(part, str):
                writer.write(wire.text(part))
                tokens += 1
            elif isinstance(part, float):
                await self._wait(due := due + part, reader, writer)
            elif isinstance(part, threading.Event):
                while not part.is_set():
                    await self._wait(due := time.monotonic() + 0.01, reader, writer)
            elif isinstance(part, Thought):
                writer.write(wire.thought(part.text))
            else:
                writer.write(_framed(part) if isinstance(part, bytes) else wire.chunk(part))
        if reply.finish is None:
            writer.close()
            return
        prompt_tokens = int(request.headers["content-length"]) // 4
        writer.write(wire.end(reply.finish, prompt_tokens, tokens) + b"0\r\n\r\n")

    async def _wait(self, due, reader, writer):
        """Sleep until then, and raise within 50 ms if the caller hangs up."""
        while not (reader.at_eof() or writer.is_closing()):
            if (now := time.monotonic()) >= due:
                return
            tick = math.ceil(min(due, now + 0.05) / _TICK)
            if tick not in self._ticks:
                self._ticks[tick] = asyncio.Event()
                asyncio.get_running_loop().call_later(tick * _TICK - now, lambda t=tick: self._ticks.pop(t).set())
            await self._ticks[tick].wait()
        raise ConnectionResetError


class _CompletionsWire:
    def __init__(self, request):
        self._counts = "stream_options" in request.body

    def begin(self):
        return b""

    def text(self, text):
        return _ENCODED.get(text) or _chunk(delta(content=text))

    def thought(self, text):
        return _chunk(delta(reasoning_content=text))

    def chunk(self, fields):
        return _chunk(fields)

    def end(self, finish, prompt_tokens, tokens):
        usage = {"prompt_tokens": prompt_tokens, "completion_tokens": tokens, "total_tokens": prompt_tokens + tokens}
        counted = _chunk({"choices": [], "usage": usage}) if self._counts else b""
        ending = _chunk(delta(finish)) + counted if finish else b""
        return ending + _framed(b"data: [DONE]\n\n")


class _ResponsesWire:
    def __init__(self, request):
        self._events = ResponseEvents(request.body)

    def begin(self):
        return _events(self._events.begin())

    def text(self, text):
        return _events(self._events.say(text))

    def thought(self, text):
        return _events(self._events.think(text))

    def chunk(self, fields):
        """An event as it is, or a completion's chunk that holds one whole call."""
        if "type" in fields:
            return _events([fields])
        return _events(self._events.call(fields["choices"][0]["delta"]["tool_calls"][0]))

    def end(self, finish, prompt_tokens, tokens):
        return _events(self._events.end(finish, prompt_tokens, tokens)) if finish else b""


def _marked(request):
    messages = request.messages
    marked = [n for n, one in enumerate(messages) if one["role"] == "user" and _MARKER.search(one["content"])]
    if not marked:
        return says(GREETING)
    script = dict(pair.split("=") for pair in _MARKER.findall(messages[marked[-1]]["content"])[-1].split())
    since, id, rate = messages[marked[-1] + 1 :], script["id"], float(script.get("rate", 0))
    if script.get("tool") in request.tools and not any(message["role"] == "tool" for message in since):
        return calls((script["tool"], {"id": id}))
    said = next((one["content"] or "" for one in reversed(since) if one["role"] == "assistant"), "")
    skip, parts = len(said) if "resume" in script else 0, [float(script.get("ttft", 0))]
    for token in answer_tokens(id, int(script.get("tokens", 200))):
        if token[skip:]:
            parts += [token[skip:], 1 / rate] if rate else [token[skip:]]
        skip = max(0, skip - len(token))
    return Reply(parts[:-1] if rate and len(parts) > 1 else parts)


def _text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _framed(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def _chunk(fields):
    chunk = {"id": "chatcmpl-scripted", "object": "chat.completion.chunk", "created": 1700000000, "model": "scripted"}
    return _framed(f"data: {json.dumps(chunk | fields, ensure_ascii=False, separators=(',', ':'))}\n\n".encode())


def _events(events):
    return _framed(b"".join(b"event: %b\ndata: %b\n\n" % (one["type"].encode(), orjson.dumps(one)) for one in events))


def _whole(status, body, headers=None):
    data = json.dumps(body).encode()
    head = {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}
    return f"HTTP/1.1 {status} Scripted\r\n{''.join(f'{k}: {v}{_CRLF}' for k, v in head.items())}\r\n".encode() + data


_CRLF = "\r\n"
_ENCODED = {word: _chunk(delta(content=word)) for word in _WORDS}


async def _main():
    provider = Provider()
    provider.requests = deque(maxlen=1)
    server = await provider.start()
    print(provider.url, flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    import uvloop

    with suppress(KeyboardInterrupt):
        sys.exit(uvloop.run(_main()))
