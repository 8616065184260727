"""Whether a text is what unchanged code gives, allowing for what differs from one unchanged run to the next."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import groupby

# A time, a UUID, a path or a token in base64 is one word.
_WORD = re.compile(rb"[\w.:+/=%\x80-\xff-]+|\S")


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
        differs = any(word != column[0] and len(set(column)) == 1 for word, *column in columns)
        return Likeness.DIFFERENT if differs else Likeness.SAME_BUT_FOR_NOISE

    first, *rest = map(Counter, others)
    steady = {word for word, count in first.items() if all(counts[word] == count for counts in rest)}
    outline, expected, *more = (_outline(one, steady) for one in (words, *others))
    if any(one != expected for one in more):  # the order is random too
        outline, expected = sorted(filter(None, outline)), sorted(filter(None, expected))
    return Likeness.ROUGHLY if outline == expected else Likeness.DIFFERENT


def _outline(words: list[bytes], steady: set[bytes]) -> list[bytes]:
    """The steady words, with an empty one for each stretch of others."""
    runs = groupby(words, key=steady.__contains__)
    return [word for is_steady, run in runs for word in (run if is_steady else [b""])]
