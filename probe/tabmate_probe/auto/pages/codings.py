"""Undoing a page's `Content-Encoding`, piece by piece. For Brotli and Zstandard, the app's own library does it."""

import functools
import importlib
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Decode = Callable[[bytes], bytes]

_LIBRARIES: dict[str, dict[str, Callable[[Any], Decode]]] = {
    "br": dict.fromkeys(("brotli", "brotlicffi"), lambda brotli: brotli.Decompressor().process),
    "zstd": {
        **dict.fromkeys(("compression.zstd", "backports.zstd", "pyzstd"), lambda zstd: _frames(zstd.ZstdDecompressor)),
        "zstandard": lambda zstd: _frames(zstd.ZstdDecompressor().decompressobj),
    },
}


def decoder(coding: str, start: bytes) -> Decode | None:
    """`start` is the body's first piece. None if this interpreter cannot undo the coding."""
    if coding in ("gzip", "x-gzip"):
        return _frames(functools.partial(zlib.decompressobj, 16 + zlib.MAX_WBITS))
    if coding == "deflate":  # some servers leave zlib's header out
        return zlib.decompressobj(zlib.MAX_WBITS if start[0] & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS).decompress
    for name, make in _LIBRARIES.get(coding, {}).items():
        with suppress(ImportError):
            return make(importlib.import_module(name))
    return None


def _frames(new_decompressor: Callable[[], Any]) -> Decode:
    """For a format in which one whole frame may follow another."""
    current = new_decompressor()

    def decode(piece: bytes) -> bytes:
        nonlocal current
        plain = b""
        while piece:
            if current.eof:
                current = new_decompressor()
            plain += current.decompress(piece)
            piece = current.unused_data if current.eof else b""
        return plain

    return decode
