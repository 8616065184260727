import io
from contextlib import suppress

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.errors import BadInput, TooLarge
from tabmate_transcriber.audio import MAX_SECONDS, SAMPLE_RATE, decode
from tests.support.sounds import CODECS, clip, encode, hiss, looped, tone


def seconds(recording):
    return len(recording.samples) / SAMPLE_RATE


@pytest.mark.parametrize("container", CODECS)
def test_every_format_decodes_to_the_same_mono_sound(container):
    recording = decode(encode(tone(1), container, rate=48_000, layout="stereo"))
    pitch = np.abs(np.fft.rfft(recording.samples)).argmax() / seconds(recording)
    assert (recording.extension, recording.silent) == (container, False)
    assert (seconds(recording), pitch) == (pytest.approx(1, abs=0.1), pytest.approx(440, abs=2))


def test_safaris_fragmented_mp4_decodes():
    audio = encode(tone(1), "mp4", movflags="empty_moov", frag_duration="200000")
    assert seconds(decode(audio)) == pytest.approx(1, abs=0.1)


def test_an_upload_of_the_extensions_recorder_decodes_and_so_does_its_first_half():
    upload = clip("recorded-question")
    assert seconds(decode(upload)) == pytest.approx(4.86, abs=0.01)
    assert 1 < seconds(decode(upload[: len(upload) // 2])) < 4


@pytest.mark.parametrize(
    ("samples", "silent"),
    [
        (np.zeros(16_000), True),
        (np.full(16_000, 0.1), True),
        (hiss(1, -60), True),
        (np.concatenate([np.zeros(8000), tone(0.01, -6), np.zeros(8000)]), True),
        (np.zeros(1), True),
        (tone(1, -50), False),
        (np.concatenate([np.zeros(480_000), tone(0.2, -40)]), False),
    ],
    ids=["nothing", "an offset", "a quiet room", "a click", "an instant", "a faint voice", "one word in a long pause"],
)
def test_silence_is_told_from_faint_or_short_sound(samples, silent):
    assert decode(encode(samples)).silent == silent


def test_ten_minutes_are_taken_and_more_are_refused():
    assert seconds(decode(encode(np.zeros(MAX_SECONDS * SAMPLE_RATE)))) == MAX_SECONDS
    with pytest.raises(TooLarge, match="10 minutes"):
        decode(looped(clip("silence"), MAX_SECONDS + 1))


@pytest.mark.parametrize(
    "data",
    [b"RIFF\0\0\0\0WAVEnothing", b"\x1a\x45\xdf\xa3" + bytes(100), b"ID3" + bytes(100), b"\xff\xfeh\0i\0" * 500],
    ids=["wav", "webm", "mp3", "UTF-16 text"],
)
def test_what_only_begins_like_audio_is_refused(data):
    with pytest.raises(BadInput, match="not audio"):
        decode(data)


@pytest.mark.parametrize("rate", [100, 1_000_003])
def test_a_sample_rate_that_no_recorder_has_is_refused(rate):
    wav = encode(tone(0.2))
    with pytest.raises(BadInput, match="damaged"):
        decode(wav[:24] + rate.to_bytes(4, "little") + wav[28:])


def test_ffmpegs_other_formats_stay_shut():
    with pytest.raises(BadInput, match="not audio"):
        decode(encode(tone(0.2), "aiff", codec="pcm_s16be"))


def test_a_video_without_sound_is_told_so():
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as output:
        stream = output.add_stream("mpeg4", 1, width=16, height=16)
        output.mux([*stream.encode(av.VideoFrame(16, 16, "yuv420p")), *stream.encode(None)])
    with pytest.raises(BadInput, match="no sound"):
        decode(file.getvalue())


@pytest.mark.parametrize("container", CODECS)
def test_a_damaged_file_is_decoded_or_refused_and_never_a_crash(container):
    whole = encode(tone(0.2), container)
    places = st.integers(0, 80) | st.integers(0, len(whole) - 1)

    @settings(derandomize=True, max_examples=40, deadline=None, database=None)
    @given(st.dictionaries(places, st.integers(0, 255)), st.none() | places)
    def survives(changes, end):
        with suppress(BadInput, TooLarge):
            recording = decode(bytes(changes.get(at, byte) for at, byte in enumerate(whole[:end])))
            assert recording.silent or len(recording.samples)

    survives()
