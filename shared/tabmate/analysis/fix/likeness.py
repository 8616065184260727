"""Whether a text is what unchanged code gives, allowing for what differs from one unchanged run to the next."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import groupby, takewhile

# A time, a UUID, a path or a token in base64 is one word.
_WORD = re.compile(rb"[\w.:+/=%\x80-\xff-]+|\S")
# The parts of a word, such as a path that ends in a token. A time or a fraction is one part.
_PART = re.compile(rb"\d{4}-\d\d-\d\d(?:T[\d:.+-]+)?|\d+(?:[:.]\d+)+|[a-zA-Z\d\x80-\xff]+|.")
_NO_VALUE = (b"null", b"None")


class Likeness(Enum):
    SAME = auto()
    SAME_BUT_FOR_NOISE = auto()  # word for word, wherever the unchanged runs agree
    ROUGHLY = auto()  # the unchanged runs differ in shape, and this has all that they share
    DIFFERENT = auto()


def likeness(text: bytes, unchanged: Sequence[bytes]) -> Likeness:
    if text in unchanged:
        return Likeness.SAME
    if len(set(unchanged)) == 1:
        return Likeness.DIFFERENT
    words, others = _WORD.findall(text), [_WORD.findall(one) for one in unchanged]
    if len(set(map(len, others))) == 1:
        if len(words) != len(others[0]):
            return Likeness.DIFFERENT
        columns = zip(words, *others, strict=True)
        is_alike = all(word in column or _is_noise(word, column) for word, *column in columns)
        return Likeness.SAME_BUT_FOR_NOISE if is_alike else Likeness.DIFFERENT

    first, *rest = map(Counter, others)
    steady = {word for word, count in first.items() if all(counts[word] == count for counts in rest)}
    outline, expected, *more = (_outline(one, steady) for one in (words, *others))
    if any(one != expected for one in more):  # the order is random too
        outline, expected = sorted(filter(None, outline)), sorted(filter(None, expected))
    return Likeness.ROUGHLY if outline == expected else Likeness.DIFFERENT


def _is_noise(word: bytes, unchanged: list[bytes]) -> bool:
    """Whether the unchanged words differ too, and this one begins and ends with the parts that they share."""
    if len(set(unchanged)) == 1 or word in _NO_VALUE:
        return False
    parts = [_PART.findall(one) for one in unchanged]
    start, end = _shared(parts), _shared([one[::-1] for one in parts])[::-1]
    # Two tokens may well share a sign, such as base64's padding.
    has_start = not any(map(bytes.isalnum, start)) or word.startswith(b"".join(start))
    return has_start and (not any(map(bytes.isalnum, end)) or word.endswith(b"".join(end)))


def _shared(words: list[list[bytes]]) -> list[bytes]:
    return [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*words, strict=False))]


def is_reordered(shown: Sequence[int], unchanged: Sequence[Sequence[int]]) -> bool:
    """Whether the items that all runs show come in one order in the unchanged runs, and here in another."""
    common = set(shown).intersection(*unchanged)
    order, *others = (tuple(item for item in one if item in common) for one in (shown, *unchanged))
    return len(set(others)) == 1 and order != others[0]


def _outline(words: list[bytes], steady: set[bytes]) -> list[bytes]:
    """The steady words, with an empty one for each stretch of others."""
    runs = groupby(words, key=steady.__contains__)
    return [word for is_steady, run in runs for word in (run if is_steady else [b""])]
