"""Whether a message says yes or no, and nothing else."""

import re
import unicodedata
from collections.abc import Iterable

_YES = {
    "af": "ja", "ar": "نعم", "bg": "да", "bn": "হ্যাঁ", "ca": "sí si", "cs": "ano", "da": "ja", "de": "ja",
    "el": "ναι", "es": "sí si", "et": "jah", "eu": "bai", "fa": "بله", "fi": "kyllä", "fil": "oo", "fr": "oui",
    "gl": "si", "he": "כן", "hi": "हाँ हां", "hr": "da", "hu": "igen", "id": "ya", "is": "já", "it": "sì sí si",
    "ja": "はい", "ko": "네 예", "lt": "taip", "lv": "jā", "ms": "ya", "nb": "ja", "nl": "ja", "nn": "ja", "no": "ja",
    "pl": "tak", "pt": "sim", "ro": "da", "ru": "да", "sk": "áno", "sl": "da", "sr": "да da", "sv": "ja",
    "sw": "ndiyo", "ta": "ஆம்", "th": "ใช่", "tr": "evet", "uk": "так", "ur": "ہاں", "vi": "có vâng", "zh": "是 是的",
}  # fmt: skip
# Dictation ends the word with a full stop. A question mark is not here: "yes?" is no consent.
_AROUND = " \t\r\n.!¡。।"
_LONGEST = 40


def is_yes(message: str, locales: Iterable[str]) -> bool:
    """`yes`, or the word for it in one of the browser's languages."""
    message = message.strip()
    if len(message) > _LONGEST:  # normalising a long run of accents takes quadratic time
        return False
    words = ["yes"]
    for locale in locales:
        language = re.split("[-_]", locale, maxsplit=1)[0].lower()
        words += _YES.get(language, "").split()
    return _normalised(message) in map(_normalised, words)


def is_no(message: str) -> bool:
    """The word that a Decline button sends."""
    return len(message) <= _LONGEST and _normalised(message) == "no"


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip(_AROUND)
