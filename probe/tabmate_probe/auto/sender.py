"""Sending spans to Tabmate, unseen by the app: on a thread and a socket that gevent and mocks do not reach.

A failure is silent, since the command has said, once, if Tabmate is not there.
"""

import atexit
import os
import re
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tabmate_probe import native
from tabmate_probe.faults import contained
from tabmate_probe.native import Clock
from tabmate_probe.ticker import Ticker

_DELAY = 0.2
_BATCH = 1024
_TIMEOUT = 10
_EXIT_SECONDS = 2
_LONGEST_PAUSE = 30
_TRY_AGAIN = (0, 429, 502, 503, 504)
_SOCK_STREAM = 1


class Answer(NamedTuple):
    status: int  # 0 if there was none
    retry_after: int = 0


class Sender:
    """`encode` makes a body of spans and of the number that were dropped so far, so that Tabmate knows of the gap."""

    def __init__(self, endpoint: str, encode: Callable[[Sequence[Any], int], bytes], capacity: int = 100_000) -> None:
        self._endpoint = endpoint
        self._encode = encode
        self._capacity = capacity
        self._ticker = Ticker(_DELAY, self._tick, lambda: self._has_news() and not self._is_closed)
        self._reset()
        atexit.register(self.close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._waiting: deque[Any] = deque()
        self._dropped = self._dropped_and_told = 0
        self._failures = 0
        self._not_before = 0.0
        self._is_closed = False
        self._sending = native.new_lock()

    def add(self, span: object) -> None:
        if len(self._waiting) >= self._capacity:
            self._waiting.popleft()
            self._dropped += 1
        self._waiting.append(span)
        if not self._is_closed:
            self._ticker.wake()

    def flush(self, seconds: float = _TIMEOUT) -> None:
        """Send what waits, unless Tabmate has asked for a pause."""
        deadline = Clock.now() + seconds
        if self._sending.acquire(timeout=seconds):
            try:
                while self._has_news() and self._not_before <= Clock.now() < deadline:
                    self._send_batch(deadline - Clock.now())
            finally:
                self._sending.release()

    def close(self) -> None:
        """The last tries, which hold up the app's exit for `_EXIT_SECONDS` at most."""
        self._is_closed = True
        deadline = Clock.now() + _EXIT_SECONDS
        if self._failures:  # the pause was our own guess
            self._not_before = 0
        self.flush(_EXIT_SECONDS)
        while self._has_news() and not self._failures and max(self._not_before, Clock.now()) < deadline:
            native.sleep(max(0, self._not_before - Clock.now()))
            self.flush(max(0, deadline - Clock.now()))

    def _has_news(self) -> bool:
        return bool(self._waiting) or self._dropped > self._dropped_and_told

    def _tick(self) -> None:
        if not self._is_closed:
            self.flush()

    def _send_batch(self, timeout: float) -> None:
        batch = [self._waiting.popleft() for _ in range(min(_BATCH, len(self._waiting)))]
        dropped = self._dropped
        answer = Answer(400)
        with contained("encode spans"):
            answer = post(self._endpoint, self._encode(batch, dropped), timeout)
        if answer.status in _TRY_AGAIN:
            self._waiting.extendleft(reversed(batch))
            self._failures = 0 if answer.retry_after else self._failures + 1
            pause = answer.retry_after or _DELAY * 2 ** min(self._failures, 4)
            self._not_before = Clock.now() + min(pause, _LONGEST_PAUSE)
            return
        self._failures = 0
        self._dropped_and_told = dropped
        if answer.status >= 300:
            self._dropped += len(batch)


def post(endpoint: str, body: bytes, timeout: float) -> Answer:
    """Plain HTTP: the command's relay holds any key, and speaks TLS.

    Not with `http.client`, which tests record or forbid, and which imports `ssl` before gevent can patch it.
    """
    url = urlsplit(endpoint)
    head = f"POST {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\nConnection: close\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    answer = _exchange(url.hostname or "", url.port or 80, head.encode() + body, Clock.now() + timeout)
    status = re.match(rb"HTTP/\S+ (\d+)", answer)
    retry_after = re.search(rb"(?im)^retry-after: *(\d+)\r", answer)
    return Answer(int(status[1]) if status else 0, int(retry_after[1]) if retry_after else 0)


def _exchange(host: str, port: int, request: bytes, deadline: float) -> bytes:
    """The head of the answer, or nothing."""
    try:
        addresses = native.getaddrinfo(host, port, 0, _SOCK_STREAM)
    except OSError:
        return b""
    for family, kind, protocol, _, address in addresses:
        try:
            with closing(native.socket(family, kind, protocol)) as connection:
                connection.settimeout(max(0.001, deadline - Clock.now()))
                connection.connect(address)
                connection.sendall(request)
                answer = b""
                while b"\r\n\r\n" not in answer and Clock.now() < deadline and (part := connection.recv(4096)):
                    answer += part
                return answer
        except OSError:
            continue
    return b""
