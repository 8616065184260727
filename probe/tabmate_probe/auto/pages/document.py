"""Adding the tag to an HTML response, piece by piece."""

import codecs
import re
import zlib

from tabmate_probe.auto.pages import codings, policy
from tabmate_probe.auto.pages.head import Head
from tabmate_probe.auto.pages.headers import Headers, value_of, without

TAG = f'<script src="{policy.SCRIPT}" data-profile></script>'
MARK = "-tabmate"  # ends the ETag of a page that has the tag

_LONGEST_HEAD = 4 * 2**20
_OF_THE_OLD_BYTES = ("accept-ranges", "content-digest", "content-md5", "digest", "repr-digest")
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "latin-1", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_UTF_16 = re.compile(r"""charset=["']?utf-16(be)?""", re.IGNORECASE)


def may_be_document(status: int, headers: Headers) -> bool:
    return (
        status not in (204, 205, 206, 301, 302, 303, 304, 307, 308)
        and value_of(headers, "content-type").partition(";")[0].strip().lower() == "text/html"
        and not value_of(headers, "content-disposition").lower().startswith("attachment")
    )


def revalidated(headers: Headers) -> Headers:
    """The browser must ask before it uses its copy again, and only by an ETag that the app alone does not know."""
    etag, caching = value_of(headers, "etag"), value_of(headers, "cache-control").lower()
    kept = [word for word in ("private", "no-store", "no-transform") if word in caching]
    headers = without(headers, "etag", "last-modified", "expires", "cache-control", *_OF_THE_OLD_BYTES)
    headers.append(("Cache-Control", ", ".join(["no-cache", *kept])))
    return [*headers, ("ETag", re.sub(r'"?\Z', rf"{MARK}\g<0>", etag, count=1))] if etag else headers


class Document:
    """Give it each piece of the body. It gives back nothing until it has set `headers`, which are to be sent first."""

    def __init__(self, headers: Headers, origin: str, *, may_gzip: bool) -> None:
        self.headers: Headers | None = None
        self.is_tagged: bool | None = None  # None until it is known
        self.obstacle = ""  # why a whole document got no tag, and what the user can do
        self._original, self._origin = headers, origin
        self._coding = value_of(headers, "content-encoding").strip().lower().replace("identity", "")
        self._has_length = bool(value_of(headers, "content-length"))
        self._decode: codings.Decode | None = None
        # Only gzip is in the standard library, and every browser takes it.
        self._gzip = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS) if self._coding and may_gzip else None
        self._is_untouched = False
        self._raw = bytearray()  # as the app gave it, until the headers are set
        self._plain = bytearray()  # from the start, until it is known whether it gets the tag
        self._sent = 0  # of `_plain`
        self._head = Head()

    def feed(self, piece: bytes, *, is_last: bool) -> bytes:
        if self._is_untouched or not (piece or is_last):
            return piece
        if self.headers is not None:
            return self._encoded(self._edited(self._decoded(piece), is_last), is_last)
        self._raw += piece
        try:
            return self._begin(piece, is_last)
        except Exception:  # as for a body that is not in the coding which it names
            return self._leave()

    def _begin(self, piece: bytes, is_last: bool) -> bytes:
        if self._coding and self._has_length:  # the new length is known only at the end
            if not is_last and len(self._raw) < int(value_of(self._original, "content-length")):
                return b""
            piece, is_last = bytes(self._raw), True
        if self._coding and not self._decode:
            self._decode = codings.decoder(self._coding, piece)
            if not self._decode:
                self.obstacle = f"Python cannot undo their compression. Install a library for {self._coding}"
                return self._leave()
        edited = self._edited(self._decoded(piece), is_last)
        if self.is_tagged is False:
            return self._leave()
        if not edited:
            return b""
        body = self._encoded(edited, is_last)
        self.headers = self._new_headers(len(body) - len(self._raw))
        self._is_untouched = bool(self._coding and is_last)  # only empty pieces can follow
        self._raw.clear()
        return body

    def _leave(self) -> bytes:
        self.headers, self.is_tagged, self._is_untouched = self._original, False, True
        return bytes(self._raw)

    def _edited(self, plain: bytes, is_last: bool) -> bytes:
        """What can be sent now. The tag waits for the end of the head, where a `meta` may still forbid it."""
        if self.is_tagged is not None:
            return plain
        self._plain += plain
        if len(self._plain) < len(codecs.BOM_UTF8) and not is_last:
            return b""
        head = self._head
        start, codec, width = self._text_coding()
        unread = self._plain[start + len(head.text) * width : len(self._plain) - len(self._plain) % width]
        head.add(_code_units(unread, codec), is_last=is_last)
        policies = [value_of(self._original, "content-security-policy"), *head.policies]
        if head.is_document and (change := policy.to_allow(",".join(policies), self._origin)):
            self.obstacle = f"their Content-Security-Policy forbids it. While you trace, allow {change}"
        if self.obstacle or head.has_ended or len(self._plain) > _LONGEST_HEAD:
            self.is_tagged = head.is_document and head.has_ended and not self.obstacle
            place = start + head.place * width
            self._plain[place:place] = TAG.encode(codec) if self.is_tagged else b""
            return self._release(len(self._plain))
        if self._has_length or not head.is_document:
            return b""
        head.postpone()
        return self._release(start + head.place * width)

    def _text_coding(self) -> tuple[int, str, int]:
        """Where the text starts, a codec, and the bytes in its unit. Markup is ASCII in every charset but UTF-16."""
        mark = next((mark for mark in _BYTE_ORDER_MARKS if self._plain.startswith(mark)), b"")
        named = _UTF_16.search(value_of(self._original, "content-type"))
        codec = _BYTE_ORDER_MARKS.get(mark) or (f"utf-16-{named[1] or 'le'}".lower() if named else "latin-1")
        return len(mark), codec, 1 if codec == "latin-1" else 2

    def _release(self, end: int) -> bytes:
        released, self._sent = bytes(self._plain[self._sent : end]), end
        return released

    def _decoded(self, piece: bytes) -> bytes:
        return self._decode(piece) if self._decode and piece else piece

    def _encoded(self, plain: bytes, is_last: bool) -> bytes:
        if not self._gzip:
            return plain
        return self._gzip.compress(plain) + self._gzip.flush(zlib.Z_FINISH if is_last else zlib.Z_SYNC_FLUSH)

    def _new_headers(self, growth: int) -> Headers:
        headers = without(revalidated(self._original), "content-length", "content-encoding")
        if self._has_length:
            headers.append(("Content-Length", str(int(value_of(self._original, "content-length")) + growth)))
        if self._gzip:
            headers.append(("Content-Encoding", "gzip"))
        return [*headers, ("Document-Policy", "js-profiling")]


def _code_units(data: bytearray, codec: str) -> str:
    """One character for each unit, so that a place in the text is a place in the bytes."""
    if codec == "latin-1":
        return data.decode(codec)
    low, high = (data[::2], data[1::2]) if codec == "utf-16-le" else (data[1::2], data[::2])
    return "".join("?" if upper else chr(lower) for lower, upper in zip(low, high, strict=True))
