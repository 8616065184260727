"""Reading the head of an HTML document as it arrives, for its policies and for the place of the tag.

<!doctype html><html><head><meta charset=utf-8><title>…</title><link …><script …></script></head>
                                                               ^ place ^ the latest that it can be
"""

import html
import re

_SPACE = r"[ \t\r\n\f]"
_ATTRIBUTES = r"""(?:[^>=]|=\s*"[^"]*"|=\s*'[^']*'|=(?!\s*["']))*"""
_TOKEN = re.compile(
    rf"{_SPACE}+|<!--(?:-?>|.*?--!?>)|<(!doctype)[^>]*>|<(?!!--)[!?][^>]*>|<(/?[a-z][^\s/>]*)(?=[\s/>])({_ATTRIBUTES})>",
    re.IGNORECASE | re.DOTALL,
)
_UNFINISHED = re.compile(r"<(?:[!?/a-z]|\Z)|\Z", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([^\s/=]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*))""")
_OPENINGS = ("!doctype", "html", "head", "body")
# The tag comes after these: a charset must be named within the first 1,024 bytes.
_LEADING = ("!doctype", "html", "head", "meta", "title")
_WITH_TEXT = ("title", "script", "style", "noscript", "noframes", "template")
_OF_THE_HEAD = (*_LEADING, *_WITH_TEXT, "link", "base", "basefont", "bgsound", "/head")


class Head:
    def __init__(self) -> None:
        self.text = ""
        self.is_document = False  # a fragment has no doctype, and no `html`, `head` or `body` at its start
        self.has_ended = False
        self.policies: list[str] = []
        self.place = 0
        self._is_placed = False
        self._read = 0
        self._latest: int | None = None  # a script would run before ours, and a `base` would change its address

    def add(self, text: str, *, is_last: bool) -> None:
        self.text += text
        while not self.has_ended and self._read_token():
            pass
        # A page that is streamed often sends its head, and then waits.
        is_closed = self.text[: self._read].rstrip()[-7:].lower() == "</head>"
        self.has_ended = self.has_ended or is_last or is_closed

    def postpone(self) -> None:
        """Move the place as late as it can be for now, so that what is before it can be sent."""
        self.place = self._read if self._latest is None else self._latest

    def _read_token(self) -> bool:
        token = _TOKEN.match(self.text, self._read)
        if not token:
            self.has_ended = not _UNFINISHED.match(self.text, self._read)
            return False
        name, end = (token[1] or token[2] or "").lower(), token.end()
        self.is_document = self.is_document or name in _OPENINGS
        if name and not (self.is_document and name in _OF_THE_HEAD):
            self.has_ended = True
            return False
        if name in _WITH_TEXT:
            closing = re.compile(rf"</{name}(?:[\s/][^>]*)?>", re.IGNORECASE).search(self.text, end)
            if not closing:
                return False
            end = closing.end()
        if name == "meta":
            self._read_meta(token[3])
        if name in ("script", "base") and self._latest is None:
            self._latest = self._read
        self._is_placed = self._is_placed or bool(name and name not in _LEADING)
        if name and not self._is_placed:
            self.place = end
        self._read = end
        return True

    def _read_meta(self, text: str) -> None:
        attributes = {name.lower(): "".join(values) for name, *values in reversed(_ATTRIBUTE.findall(text))}
        if attributes.get("http-equiv", "").lower() == "content-security-policy":
            self.policies.append(html.unescape(attributes.get("content", "")))
