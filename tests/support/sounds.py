"""Recordings for tests. The speech in `clips/` is synthetic; `recorded-question` is an upload of the extension."""

import base64
import io
from pathlib import Path

import av
import numpy as np

RATE = 16_000
CODECS = {"webm": "libopus", "ogg": "libopus", "mp4": "aac", "mp3": "libmp3lame", "wav": "pcm_s16le"}


def clip(name):
    return (Path(__file__).parent / "clips" / f"{name}.webm").read_bytes()


def upload(audio):
    return {"file": base64.b64encode(audio).decode()}


def tone(seconds, decibels=-20):
    """`decibels` is its loudness (RMS) in dBFS."""
    return np.sin(np.arange(int(seconds * RATE)) * 2 * np.pi * 440 / RATE) * 2**0.5 * 10 ** (decibels / 20)


def hiss(seconds, decibels):
    return np.random.default_rng(0).normal(0, 10 ** (decibels / 20), int(seconds * RATE))


def encode(samples, container="wav", *, codec=None, rate=RATE, layout="mono", tracks=1, **options):
    frame = av.AudioFrame.from_ndarray((samples * 32767).astype(np.int16)[None], "s16", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    file = io.BytesIO()
    with av.open(file, "w", container, options) as output:
        for stream in [output.add_stream(codec or CODECS[container], rate, layout=layout) for _ in range(tracks)]:
            output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def looped(webm, seconds):
    """A long WebM that does not state its length, as a browser's need not, made without encoding it all."""
    file = io.BytesIO()
    with av.open(io.BytesIO(webm)) as source, av.open(file, "w", "webm", {"live": "1"}) as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        packets = [packet for packet in source.demux() if packet.size]
        step, time_base = packets[1].duration, packets[1].time_base
        for index in range(int(seconds / (step * time_base))):
            packet = av.Packet(bytes(packets[index % len(packets)]))
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, time_base, index * step, index * step
            output.mux(packet)
    return file.getvalue()
