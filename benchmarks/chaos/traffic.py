"""The users. Each request goes into the ledger with what became of it."""

import asyncio
import base64
import itertools
import json
import random
import re
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.resources import files

from benchmarks.chaos.cluster import PATIENCE_SECONDS, Cluster
from benchmarks.chaos.ledger import Ledger, Request
from tests.support.client import Answer, Client, Response
from tests.support.processes import ROOT
from tests.support.provider import answer, marker

_RECORDING = {"file": base64.b64encode((ROOT / "tests/support/clips/slowest-query.webm").read_bytes()).decode()}
_TRACE = (files("tabmate_gateway") / "console/examples/slow-query.json").read_text()
_WARNING = "⚠️ "
_CUT_OFF = re.compile(r"\*\*charge\S* was cut off [^*]+ may have taken effect\.\*\*\n\n")


class _Refused(Exception):
    pass


class Traffic:
    def __init__(self, cluster: Cluster, ledger: Ledger, seed: int) -> None:
        self.stopping = False
        self._cluster, self._ledger, self._seed = cluster, ledger, seed
        self._numbers, self._turns = itertools.count(), itertools.count()

    async def run(self, users: int) -> None:
        await asyncio.gather(*map(self._keep_asking, range(users)), self._keep(self.transcribe), self._keep(self.trace))

    def gateway(self) -> Client:
        """Each in turn, as a proxy without sticky sessions would."""
        ready = list(self._cluster.gateways.values())
        return ready[next(self._turns) % len(ready)]

    async def ask(self, session: str = "", *, resumable: bool = False, tokens: int = 50, **script: object) -> Request:
        async with self._recorded("answer") as (request, client):
            request.session = session or await _new_session(client)
            request.expected, request.resumable = answer(request.name, tokens), resumable
            request.tool = str(script.get("tool", ""))
            body = {"question": marker(request.name, tokens=tokens, **script), "resumable": resumable}
            got = Answer()
            try:
                async with client.open("POST", f"/sessions/{request.session}/questions", body) as response:
                    await _expect(200, response)
                    request.job = response.headers["x-answer-id"]
                    if not resumable:
                        async for chunk in response.chunks():
                            got.take(chunk, time.monotonic())
                if resumable:
                    await self._follow(request, got)
            finally:
                request.first_text, request.longest_pause = got.first_text or request.first_text, got.longest_pause
                notice = _CUT_OFF.match(got.text)
                if notice:
                    request.told_of_cut_off, request.expected = True, notice[0] + request.expected
                said, _, request.detail = got.text.partition(_WARNING)
                if not request.expected.startswith(said.rstrip() if request.detail else said):
                    request.outcome, request.detail = "wrong", f"It read {got.text!r}, not {request.expected!r}."
            if request.outcome == "open":
                if got.failure:
                    request.outcome = "failed" if request.detail else "wrong"
                else:
                    request.outcome = "right" if got.text == request.expected else "wrong"
        return request

    async def transcribe(self) -> Request:
        async with self._recorded("transcription") as (request, client):
            request.session = await _new_session(client)
            response = await _expect(200, await client.post(f"/sessions/{request.session}/transcriptions", _RECORDING))
            request.detail = response.json["text"]
            request.outcome = "right" if request.detail == "This is the transcript." else "wrong"
        return request

    async def trace(self) -> Request:
        async with self._recorded("trace") as (request, client):
            request.session = await _new_session(client)
            trace = re.sub(r'(?<="traceId":")\w+', uuid.uuid4().hex, _TRACE).encode()
            response = await _expect(200, await client.post(f"/sessions/{request.session}/interactions", trace))
            request.detail = response.json["summary"]
            request.outcome = "right" if "slow query" in request.detail.lower() else "wrong"
        return request

    async def _keep_asking(self, user: int) -> None:
        rng = random.Random(f"{self._seed}:{user}")
        await asyncio.sleep(rng.uniform(0, 1))
        session = ""
        while not self.stopping:
            # After a take-over, one kind of model goes on from where it was, and the other starts again.
            script = rng.choice([{"resume": 1, "rate": 50}, {"rate": 100}])
            script |= {"tool": rng.choice(["charge", "save"])} if rng.random() < 0.5 else {}
            request = await self.ask(session, resumable=rng.random() < 0.25, tokens=rng.randint(30, 120), **script)
            session = request.session if rng.random() < 0.7 and request.outcome == "right" else ""
            if request.outcome != "right":
                await asyncio.sleep(1)

    async def _keep(self, send) -> None:
        while not self.stopping:
            await send()
            await asyncio.sleep(0.3)

    async def _follow(self, request: Request, got: Answer) -> None:
        """Read the typed events, through the next gateway whenever one goes away."""
        path, last = f"/sessions/{request.session}/answers/{request.job}", 0
        while True:
            with suppress(OSError, EOFError):
                async with self.gateway().open("GET", path, headers={"Last-Event-ID": last}) as response:
                    if response.status != 503:
                        await _expect(200, response)
                        request.resumed += last > 0
                        async for number, event in response.events():
                            self._ledger.require(number in (None, last + 1), f"{request.name}: {number} after {last}.")
                            last = number or last
                            if event["type"] == "text":
                                _hear(got, event["text"] + ("\n\n" if event["block"] else ""))
                            elif event["type"] == "error":
                                got.text, got.failure = got.text + _WARNING + event["message"], "error event"
                            elif event["type"] == "end":
                                return
            await asyncio.sleep(0.3)

    @asynccontextmanager
    async def _recorded(self, kind: str) -> AsyncIterator[tuple[Request, Client]]:
        client = self.gateway()
        request = Request(kind, f"{kind[0]}{next(self._numbers)}", client.url, "")
        self._ledger.requests.append(request)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                yield request, client
        except _Refused as refusal:
            request.outcome, request.detail = refusal.args
        except TimeoutError:
            request.outcome, request.detail = "wrong", "It never ended."
        except (OSError, EOFError):
            request.outcome = "wrong" if request.outcome == "wrong" else "cut"
        finally:
            request.ended = time.monotonic()


async def _new_session(client: Client) -> str:
    return (await _expect(201, await client.post("/sessions"))).json["id"]


async def _expect(status: int, response: Response) -> Response:
    if response.status == status:
        return response
    body = (response.content or (await response.read()).content).decode()
    may_retry = response.status == 404 or (response.status == 503 and "retry-after" in response.headers)
    if may_retry and body.startswith('{"detail":"'):
        raise _Refused("refused", json.loads(body)["detail"])
    raise _Refused("wrong", f"{response.status} {body}")


def _hear(got: Answer, text: str) -> None:
    now = time.monotonic()
    got.longest_pause = max(got.longest_pause, now - (got.last_text or now))
    got.text, got.first_text, got.last_text = got.text + text, got.first_text or now, now
