"""What a value looks like, as opposed to a name that a programmer chose."""

import re
from itertools import pairwise

EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}(?:@|%40)(?!\dx\.)[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[A-Za-z]{2,24}\b")
SMALL_NUMBER = re.compile(r"-?\d{1,5}")  # a row's id or a count. One-time codes begin at six digits

_RUN = re.compile(r"[A-Za-z0-9]+")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_VOWEL = re.compile(r"[aeiouy]", re.IGNORECASE)
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{7}|[A-Z]{20}|[a-z]{22}")
_LONG_NUMBER = re.compile(r"\d{6}|\d{3}-\d\d+-\d{3}")
_TOKEN = re.compile(r"[A-Za-z0-9_-]{12,}")
# Each letter, then those that usually follow it. These pairs make up 98% of the words in names, and half of all pairs.
_FOLLOWERS = (
    "abcdefgiklmnprstuvwxyz baceijlmorstuy cacehiklorstuy dabcdeilmnoprstu eabcdefghilmnopqrstuvwxy "
    "faefilorstuy gaeghilnorsu haeiortuy iabcdefgklmnopqrstvxz jaeo kaeilstw lacdefilnopstuvy mabeilmnopstuy "
    "nacdefghiklmnoprstuvy oabcdfgijklmnoprstuvwxy pacdeghiloprstuy qlu rabcdefgiklmnoprstuvwy "
    "sacdefghiklmnopqrstuwy tacdefhilmnoprstuvwy uabcdefgilmnoprst vaeio "
    "waehinors xaceipt yaceilmnpst zaei"
)
_USUAL_PAIRS = {letters[0] + second for letters in _FOLLOWERS.split() for second in letters[1:]}
_SHORT_WORDS = re.compile("a|an|as|at|be|by|db|do|go|i|id|if|in|io|ip|is|it|js|me|my|no|of|ok|on|or|pk|to|ui|up|us")


def is_opaque(text: str) -> bool:
    """Whether any of it looks generated, like `4f9a0c7e`, `xKqTzPwLmRvB` or a card's number, and unlike `oauth2`."""
    if _LONG_NUMBER.search(text) or any(_is_random(run) for run in _RUN.findall(text) if len(run) >= 8):
        return True
    return any(map(_is_misspelt, _TOKEN.findall(text)))


def _is_misspelt(token: str) -> bool:
    """Whether too many of its letters follow each other as they do not in words."""
    if token.islower() or token.isupper():
        return any(len(run) >= 12 and _odd_pairs(run.lower()) * 3 >= len(run) for run in _RUN.findall(token))
    words = [word.lower() for word in _WORDS.findall(token)]
    scraps = sum(len(word) <= 2 and not _SHORT_WORDS.fullmatch(word) for word in words)
    oddities = scraps + sum(map(_odd_pairs, words)) + len(re.findall(r"\d[a-z]", token))
    return oddities >= 3 and oddities * 4 >= len(token)


def _odd_pairs(word: str) -> int:
    return sum(pair.isalpha() and pair not in _USUAL_PAIRS for pair in map("".join, pairwise(word)))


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
