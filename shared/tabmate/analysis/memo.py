"""A cache for keys of any size. Real traces say the same few things thousands of times."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_MOST_BYTES = 4 * 2**20
_ENTRY_BYTES = 500  # beside the text of its key


class Memo(dict[Key, Value]):
    """`memo[key]` is `compute(key)`, worked out once. It starts afresh when its keys add up to a few megabytes."""

    def __init__(self, compute: Callable[[Key], Value], size_of: Callable[[Key], int]) -> None:
        self._compute, self._size_of = compute, size_of
        self._size = 0

    def __missing__(self, key: Key) -> Value:
        value = self._compute(key)
        size = self._size_of(key) + _ENTRY_BYTES
        if size <= _MOST_BYTES:
            self._size += size
            if self._size > _MOST_BYTES:
                self.clear()
                self._size = size
            self[key] = value
        return value
