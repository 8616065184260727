"""A request of the gateway with the standard library alone, for processes whose start holds up the app's."""

from base64 import b64encode
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class Answer(NamedTuple):
    status: int
    content_type: str
    body: bytes


def ask(address: str, token: str, body: bytes | None, timeout: float) -> Answer | None:
    """With a body of JSON it is a POST. None if no answer came."""
    url = urlsplit(address)
    headers = {"Content-Type": "application/json"} if body else {}
    if url.username:
        pair = unquote(f"{url.username}:{url.password or ''}").encode()
        headers["Authorization"] = f"Basic {b64encode(pair).decode()}"
    elif token:
        headers["Authorization"] = f"Bearer {token}"
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    with suppress(OSError, HTTPException), closing(connect(url.netloc.rpartition("@")[2], timeout=timeout)) as line:
        line.request("POST" if body else "GET", url.path, body, headers)
        response = line.getresponse()
        return Answer(response.status, response.getheader("Content-Type", ""), response.read())
    return None
