"""Decoding a recording, and telling whether anything can be heard in it."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from tabmate.errors import BadInput, TooLarge

SAMPLE_RATE = 16_000
MAX_SECONDS = 600

# FFmpeg's demuxers, and the file extension by which a speech API knows each. No other may run: some read playlists,
# and would open the files and URLs that an upload names.
_EXTENSIONS = {"matroska": "webm", "ogg": "ogg", "mov": "mp4", "mp3": "mp3", "wav": "wav"}
_RATES = range(4_000, 384_001)  # resampling from a rate that a damaged header claims can take minutes
_LONGEST = MAX_SECONDS + 0.5  # encoders pad
_TOO_LONG = "The recording is longer than 10 minutes."
_UNREADABLE = "The file is damaged, or is not audio in WebM, Ogg, MP4, MP3 or WAV format."

_WINDOW = SAMPLE_RATE // 50
_AUDIBLE = 32768 * 10 ** (-55 / 20)  # -55 dBFS: above a quiet room, below a whisper into a far microphone
_SHORTEST_WORD = 4  # windows; a click is shorter


@dataclass(frozen=True)
class Recording:
    data: bytes
    extension: str
    samples: NDArray[np.int16]
    """Mono, at SAMPLE_RATE."""

    @property
    def silent(self) -> bool:
        """Whisper invents words for silence, so it must not be given any."""
        whole_windows = len(self.samples) // _WINDOW
        windows = self.samples[: whole_windows * _WINDOW].reshape(-1, _WINDOW)
        loudness = windows.std(axis=1, dtype=np.float32)
        return int((loudness > _AUDIBLE).sum()) < _SHORTEST_WORD


def decode(data: bytes) -> Recording:
    try:
        with _open(data) as container:
            _check_length(container)
        with _open(data) as container:
            return Recording(data, _EXTENSIONS[container.format.name.split(",")[0]], _samples(container))
    except (av.FFmpegError, OSError, ValueError):
        raise BadInput(_UNREADABLE) from None


def _open(data: bytes) -> InputContainer:
    options = {"format_whitelist": ",".join(_EXTENSIONS)}
    return av.open(io.BytesIO(data), "r", options=options, metadata_errors="ignore")


def _check_length(container: InputContainer) -> None:
    """By the packets, which is far quicker than decoding them. A browser's recording need not state its length."""
    if not container.streams.audio:
        raise BadInput("The file has no sound track.")
    seconds = 0.0
    with suppress(av.InvalidDataError, av.EOFError):
        for packet in container.demux(audio=0):
            seconds += (packet.duration or 0) * float(packet.time_base or 0)
            if seconds > _LONGEST:
                raise TooLarge(_TOO_LONG)


def _samples(container: InputContainer) -> NDArray[np.int16]:
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    samples = bytearray()
    for frame in _frames(container):
        for resampled in resampler.resample(frame):
            samples += resampled.to_ndarray().tobytes()
        if len(samples) > _LONGEST * SAMPLE_RATE * 2:  # the packets understated it
            raise TooLarge(_TOO_LONG)
    return np.frombuffer(samples, np.int16)


def _frames(container: InputContainer) -> Iterator[av.AudioFrame | None]:
    """What can be decoded, then the None that flushes a resampler. A damaged packet costs only its own moment."""
    good = damaged = False
    with suppress(av.InvalidDataError, av.EOFError):
        for packet in container.demux(container.streams.audio[0]):
            try:
                for frame in packet.decode():
                    if frame.sample_rate not in _RATES:
                        raise BadInput(_UNREADABLE)
                    good = True
                    yield frame
            except av.InvalidDataError:
                damaged = True
    if damaged and not good:
        raise BadInput(_UNREADABLE)
    yield None
