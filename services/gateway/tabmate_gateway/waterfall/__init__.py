"""The waterfall page: one report inside a fixed document, drawn by the scripts in `assets/`."""

import json
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from fastapi.responses import HTMLResponse, StreamingResponse

from tabmate.analysis.kinds import LABELS

ASSETS = Path(__file__).parent / "assets"

_DATA = b"{{data}}"
_PIECE_BYTES = 256 * 1024
_HEADERS = {
    # Trusted Types turns any later slip that would parse a span's text as HTML into an error.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'",
    # A shared address is a secret, and the page must go when its report does.
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Robots-Tag": "noindex",
    "X-Content-Type-Options": "nosniff",
}


def page(packed_report: bytes, linked: str = "") -> StreamingResponse:
    before, after = _document("page.html").split(_DATA)
    pieces = chain([before], _json_pieces(packed_report, linked), [after])
    return StreamingResponse(pieces, media_type="text/html", headers=_HEADERS)


def empty_page() -> HTMLResponse:
    """For the console to frame. It fetches the `data` itself, with the user's sign-in."""
    return HTMLResponse(_document("page.html").replace(_DATA, b""), headers=_HEADERS)


def data(packed_report: bytes, linked: str = "") -> StreamingResponse:
    return StreamingResponse(_json_pieces(packed_report, linked), media_type="application/json", headers=_HEADERS)


def sign_in_page() -> HTMLResponse:
    return HTMLResponse(_document("sign-in.html"), status_code=401, headers=_HEADERS | {"WWW-Authenticate": "Bearer"})


def expired_page() -> HTMLResponse:
    return HTMLResponse(_document("expired.html"), status_code=404, headers=_HEADERS)


def _json_pieces(packed: bytes, linked: str) -> Iterator[bytes]:
    """A report may be many megabytes, so it is never parsed or held whole, and other streams run between its pieces."""
    yield b'{"kinds":%b,"linked":%b,"report":' % (json.dumps(LABELS).encode(), json.dumps(linked).encode())
    unpacker = zlib.decompressobj()
    while piece := unpacker.decompress(packed, _PIECE_BYTES):
        # Only `<` can end a script element, and in JSON it stands nowhere but in a string.
        yield piece.replace(b"<", rb"\u003c")
        packed = unpacker.unconsumed_tail
    yield b"}"


@cache
def _document(name: str) -> bytes:
    return (Path(__file__).parent / name).read_bytes()
