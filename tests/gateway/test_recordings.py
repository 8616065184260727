import asyncio
import base64
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.errors import BadInput, TooLarge
from tabmate_gateway.recordings import MAX_BYTES, read_recording
from tests.support.sounds import CODECS, clip, encode, tone


def b64(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize("container", CODECS)
async def test_every_format_passes_unchanged(container):
    audio = encode(tone(0.2), container)
    assert await read_recording(b64(audio)) == audio


async def test_an_mp3_needs_no_tag():
    audio = encode(tone(0.2), "mp3", id3v2_version="0")
    assert not audio.startswith(b"ID3")
    assert await read_recording(b64(audio)) == audio


@pytest.mark.parametrize(
    "spell",
    [
        lambda audio: "data:audio/webm;base64," + b64(audio),
        lambda audio: 'DATA:audio/webm; codecs="opus, vorbis";BASE64,' + b64(audio),
        lambda audio: "data:;base64," + b64(audio),
        lambda audio: base64.encodebytes(audio).decode().replace("\n", "\r\n"),
        lambda audio: b64(audio).rstrip("="),
        lambda audio: f" {b64(audio)}\n",
    ],
    ids=["data URL", "with codecs", "with no type", "wrapped", "unpadded", "with blanks"],
)
async def test_a_large_upload_is_read_however_it_is_spelled(spell):
    audio = b"ID3" + random.Random(0).randbytes(2_000_000)
    assert await read_recording(spell(audio)) == audio


async def test_of_discarded_recordings_and_a_new_one_only_the_new_one_is_kept():
    new = clip("slowest-query")
    assert await read_recording(b64(clip("recorded-question") + clip("silence") + new)) == new
    new = encode(tone(0.3), "ogg")
    assert await read_recording(b64(encode(tone(0.2), "ogg") + new)) == new


async def test_the_tracks_of_one_ogg_file_are_not_taken_for_recordings():
    audio = encode(tone(0.2), "ogg", tracks=2)
    assert await read_recording(b64(audio)) == await read_recording(b64(encode(tone(0.3), "ogg") + audio)) == audio


async def test_sound_that_happens_to_look_like_the_start_of_a_file_is_not_cut():
    webm = clip("slowest-query")
    for audio in (webm[:5000] + webm[:4] + webm[5004:], encode(tone(0.1)) + webm[:64]):
        assert await read_recording(b64(audio)) == audio


@pytest.mark.parametrize(
    ("upload", "complaint"),
    [
        ("", "empty"),
        ("data:audio/webm;base64,", "empty"),
        ("not base64!", "base64"),
        ("SUQzé", "base64"),
        ("SUQzA", "base64"),
        ("data:audio/webm,raw", "base64"),
        (b64(b"%PDF-1.7 some document"), "not audio"),
        (b64(b"RIFF\0\0\0\0WEBP"), "not audio"),
    ],
)
async def test_what_is_no_recording_is_refused_with_the_cause(upload, complaint):
    with pytest.raises(BadInput, match=complaint):
        await read_recording(upload)


async def test_the_limit_is_on_the_audio_and_not_on_its_base64():
    largest = b"ID3".ljust(MAX_BYTES, b"\0")
    assert len(await read_recording(b64(largest))) == MAX_BYTES
    with pytest.raises(TooLarge, match="25 MB"):
        await read_recording(b64(largest + b"\0"))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.binary(max_size=200), min_size=1, max_size=4))
def test_whatever_recordings_hold_the_last_comes_out_whole(bodies):
    recordings = [clip("recorded-question")[:36] + body for body in bodies]
    assert asyncio.run(read_recording(b64(b"".join(recordings)))) == recordings[-1]
