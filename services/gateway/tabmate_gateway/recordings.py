"""From the base64 that a client uploads to the one recording that its user meant."""

import asyncio
import base64
import re

from tabmate.errors import BadInput, TooLarge

MAX_BYTES = 25 * 2**20
MAX_BASE64 = 36 * 2**20  # with room for line breaks, escaped slashes and a data URL's prefix
TOO_LARGE = "The recording is larger than 25 MB."

_DATA_URL = re.compile(r"\s{0,8}data:.{0,200}?;base64,", re.IGNORECASE)
# WebM, Ogg, MP4, MP3 with and without a tag, and WAV. The transcriber has the last word; this spares it the rest.
_AUDIO = re.compile(rb"\x1a\x45\xdf\xa3|OggS|....ftyp|ID3|\xff[\xe0-\xff]|RIFF....WAVE", re.DOTALL)
_WEBM, _WEBM_TYPE = b"\x1a\x45\xdf\xa3", b"\x42\x82\x84webm"
_OGG_PAGE, _OGG_FIRST_PAGE = b"OggS", b"OggS\x00\x02" + bytes(8)
_OGG_TRACKS = 4
_SLICE = 1 << 20


async def read_recording(upload: str) -> bytes:
    prefix = _DATA_URL.match(upload)
    audio = await _decode(upload, prefix.end() if prefix else 0)
    if not audio:
        raise BadInput("The recording is empty.")
    if not _AUDIO.match(audio):
        raise BadInput("The file is not audio in WebM, Ogg, MP4, MP3 or WAV format.")
    return audio[_start_of_last(audio) :]


async def _decode(text: str, start: int) -> bytes:
    """In slices: decoding holds the interpreter, so 25 MB at once would pause every stream, even from a thread."""
    audio, rest = bytearray(), ""
    try:
        for at in range(start, len(text), _SLICE):
            digits = rest + "".join(text[at : at + _SLICE].split())
            whole = len(digits) - len(digits) % 4
            audio += base64.b64decode(digits[:whole], validate=True)
            rest = digits[whole:]
            await asyncio.sleep(0)
        audio += base64.b64decode(rest + "=" * (-len(rest) % 4), validate=True)
    except ValueError:
        raise BadInput("The file must be audio as base64, or as a base64 data URL.") from None
    if len(audio) > MAX_BYTES:
        raise TooLarge(TOO_LARGE)
    return bytes(audio)


def _start_of_last(audio: bytes) -> int:
    """The extension keeps a recording that its user discarded, and uploads it in front of the next one."""
    if audio.startswith(_WEBM):
        # The four bytes that open a file also occur by chance in compressed sound, but not with its type after them.
        named = audio.rfind(_WEBM_TYPE)
        return max(0, audio.rfind(_WEBM, max(0, named - 64), max(0, named)))
    if audio.startswith(_OGG_PAGE):
        start = max(0, audio.rfind(_OGG_FIRST_PAGE))
        # One file of several tracks opens with a first page for each.
        for _ in range(_OGG_TRACKS):
            before = audio.rfind(_OGG_PAGE, 0, start)
            if not (start and audio.startswith(_OGG_FIRST_PAGE, before)):
                break
            start = before
        return start
    return 0
