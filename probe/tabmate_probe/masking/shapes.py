"""What a value looks like, as opposed to a name that a programmer chose."""

import re

EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}(?:@|%40)(?!\dx\.)[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[A-Za-z]{2,24}\b")
SMALL_NUMBER = re.compile(r"-?\d{1,5}")  # a row's id or a count. One-time codes begin at six digits

_RUN = re.compile(r"[A-Za-z0-9]+")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_VOWEL = re.compile(r"[aeiouy]", re.IGNORECASE)
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{7}|[A-Z]{20}|[a-z]{22}")
_LONG_NUMBER = re.compile(r"\d{6}|\d{3}-\d\d+-\d{3}")


def is_opaque(text: str) -> bool:
    """Whether any of it looks generated, like `4f9a0c7e`, `xKqTzPwLmRvB` or a card's number, and unlike `oauth2`."""
    return bool(_LONG_NUMBER.search(text)) or any(_is_random(run) for run in _RUN.findall(text) if len(run) >= 8)


def _is_random(run: str) -> bool:
    numbers = re.findall(r"\d+", run)
    words = _WORDS.findall(run)
    without_vowel = sum(not _VOWEL.search(word) for word in words)
    if len(run) >= 16 and len(run) < 2.7 * len(words):
        return True
    if numbers:
        return len(numbers) + without_vowel >= 3 or len("".join(numbers)) >= 4 or len(run) >= 24
    if len(run) < 16:
        return len(run) >= 12 and without_vowel >= 3
    return without_vowel >= 3 or bool(_UNSPEAKABLE.search(run)) or len(_VOWEL.findall(run)) * 5 < len(run)
