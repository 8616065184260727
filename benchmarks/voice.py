"""How long local Whisper takes over a clip, and what transcribing does to the answers that are streaming meanwhile."""

import asyncio
import json
import time
import uuid
from collections.abc import Awaitable, Callable
from statistics import median

import numpy as np
import psutil

from benchmarks.rig import rig
from benchmarks.waves import RATE, TOKENS, resident_mb
from tabmate_gateway.recordings import MAX_BYTES
from tabmate_transcriber.audio import decode
from tests.support.client import Client
from tests.support.provider import answer, marker
from tests.support.sounds import clip, encode, upload

SPOKEN = "which query should i look at first"
CLIPS, STREAMS, ROUNDS = 10, 20, 5
MOST_SECONDS, MOST_GROWTH_MS = 2.5, 200

Hear = Callable[[], Awaitable[float]]


def main() -> None:
    with rig(transcriber="local") as processes:
        processes.workers()
        (transcriber,) = processes.workers(service="transcriber")
        asyncio.run(_measure(processes.gateway().client))
        print(f"\nThe transcriber then held {resident_mb({'it': psutil.Process(transcriber.pid)})['it']:.0f} MB.")


async def _measure(client: Client) -> None:
    session = await client.session()

    def hearing(audio: bytes) -> Hear:
        body = json.dumps(upload(audio)).encode()  # now, or this process would be what pauses the streams

        async def hear() -> float:
            began = time.monotonic()
            response = await client.post(f"/sessions/{session}/transcriptions", body)
            assert SPOKEN in response.json.get("text", "").lower(), response.json
            return time.monotonic() - began

        return hear

    short, largest = hearing(clip("five-seconds")), hearing(_as_largest_upload(clip("five-seconds")))
    print(f"The first clip, which loads the model and may have to fetch it: {await short():.2f} s")
    seconds = [await short() for _ in range(CLIPS)]
    print(
        f"A 5.3 s clip, from upload to text, {CLIPS} times: median {median(seconds):.2f} s, "
        f"slowest {max(seconds):.2f} s (target: at most {MOST_SECONDS} s)"
    )

    await _longest_pause(client, None)  # to warm up
    loads = {"nothing": None, "5 s clips": short, "25 MB uploads": largest}
    rounds = [[await _longest_pause(client, hear) for hear in loads.values()] for _ in range(ROUNDS)]
    quiet = median(waves[0][0] for waves in rounds)
    print(f"\nThe longest pause in any of {STREAMS} answers, in {ROUNDS} waves.", end=" ")
    print(f"Target: it grows by under {MOST_GROWTH_MS} ms.\n")
    print(f"{'transcribing':16}{'median ms':>10}{'worst ms':>10}{'growth ms':>11}{'s for each':>12}")
    for name, waves in zip(loads, zip(*rounds, strict=True), strict=True):
        pauses, heard = [pause for pause, _ in waves], [one for _, seconds in waves for one in seconds]
        beside = f"{median(pauses) - quiet:11.0f}{median(heard):12.2f}" if heard else ""
        print(f"{name:16}{median(pauses):10.0f}{max(pauses):10.0f}{beside}")


async def _longest_pause(client: Client, hear: Hear | None) -> tuple[float, list[float]]:
    """In milliseconds, with the seconds that each of the transcriptions took, which follow one another throughout."""
    sessions = {uuid.uuid4().hex[:8]: await client.session() for _ in range(STREAMS)}
    asking = asyncio.gather(*(client.ask(to, marker(id, tokens=TOKENS, rate=RATE)) for id, to in sessions.items()))
    await asyncio.sleep(0.5)  # an upload before the first text would pause nothing
    heard = []
    while hear and not asking.done():
        heard.append(await hear())
    answers = await asking
    assert [got.text for got in answers] == [answer(id, TOKENS) for id in sessions]
    return 1000 * max(got.longest_pause for got in answers), heard


def _as_largest_upload(audio: bytes) -> bytes:
    """The same speech, with silence after it, as a WAV at the limit."""
    speech = decode(audio).samples / 32768
    samples = (MAX_BYTES - 1000) // 12  # each becomes three, of two channels and two bytes
    return encode(np.pad(speech, (0, samples - len(speech))), rate=48_000, layout="stereo")


if __name__ == "__main__":
    main()
