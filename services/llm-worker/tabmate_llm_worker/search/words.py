"""From text to the terms that are matched: folded, stemmed, and without the words that say nothing."""

import re
import unicodedata
import zlib
from functools import lru_cache

from Stemmer import Stemmer  # type: ignore[import-not-found]

_FUNCTION_WORDS = {
    "english": """a about after again all also am an and any are as at be because been before being both but by can
        could did do does doing done each for from had has have having he her here hers herself him himself his how i
        if in into is it its itself just me more most much my myself no nor not now of off on once only or other our
        ours ourselves out over please she should so some such than that the their theirs them themselves then there
        these they this those through to too up us very was we were what when where which while who whom whose why
        will with would you your yours yourself aren cannot couldn didn doesn don hadn hasn haven isn shouldn wasn
        weren wouldn d ll m re s t ve hello hey hi ok okay thank thanks yes""",
    "spanish": """al como con cual cuales cuando de del donde el ella en es esta estan este esto hay la las le lo los
        mas mi mis para pero por que quien se su sus te tengo tiene tu un una y yo hola gracias""",
    "portuguese": "ao com da das dos e ela ele em eu foi meu minha na nao nos o onde os qual quando quem uma voce ola",
    "french": """au aux avec c ce cette comment dans des du elle est et il j je l les ma mes mon ne nous ou pas qu quand
        quel quelle qui sont suis sur une vous bonjour merci""",
    "italian": "che chi della di gli ho mia mio non quale sono ciao grazie",
    "german": """auf aus bin das dem den der ein eine einen fur habe ich im ist mein meine meinem meinen meiner mir mit
        nicht sie sind und von wann welche wer wie wir wo zu hallo danke""",
    "dutch": "dat een het ik mijn niet waar wat zijn",
    "russian": "а в вы где да для и из как какая какои когда кто меня мне мои моя на не о он она по с ты у что это я",
}
_IGNORED = frozenset(" ".join(_FUNCTION_WORDS.values()).split())
_ENGLISH = frozenset(_FUNCTION_WORDS["english"].split())

# How a fact is put, as opposed to what it says: "the user's dog is called Rex" is "my dog's name is Rex".
_FRAMING = "user name called fact memory remember forget know said say told tell mentioned old previous now currently"

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, in which spaces do not set words apart.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_THOUSANDS = re.compile(r"(?<![0-9])[0-9]{1,3}(?:(?:[,.'\u2019 \xa0\u202f][0-9]{3})+(?![0-9])|[kK]\b)")
_STEMMED_BY_SCRIPT = {"CYRILLIC": "russian", "ARABIC": "arabic"}


def terms(text: str) -> list[int]:
    """Hashes, so that a worker's index holds no text."""
    return [zlib.crc32(stem.encode()) for stem in (*_stems(text), *_plain_numbers(text))]


def gist(text: str) -> set[int]:
    """The terms that another wording of the same statement would also use."""
    found = set(terms(text))
    return found - set(terms(_FRAMING)) or found


def is_english(text: str) -> bool:
    """Judged by its function words. A few plain words without any, as typed into a search box, pass too."""
    words = re.findall(r"\w+", folded(text))
    english = sum(word in _ENGLISH for word in words)
    foreign = sum(word in _IGNORED for word in words) - english
    return english > foreign or (not foreign and len(words) <= 3 and text.isascii())


def _plain_numbers(text: str) -> list[str]:
    """91000 for "91,000", "91 000" or "91k"."""
    return [re.sub(r"\D", "", number.lower().replace("k", "000")) for number in _THOUSANDS.findall(text)]


def _stems(text: str) -> list[str]:
    english = Stemmer("english", 0)  # cheap to make, and not safe to share between threads
    if text.isascii():
        words = [word for word in _ASCII_WORD.findall(text.lower()) if word not in _IGNORED]
        stems: list[str] = english.stemWords(words)
        return stems
    stems = []
    for run, word in _WORD.findall(folded(text)):
        if run:
            stems += [run[i : i + 2] for i in range(len(run) - 1)]
            # Unlike a letter, an ideograph can be a word.
            stems += [sign for sign in run if "\u3400" <= sign <= "\u9fff" and sign not in "的了是我你在吗么什"]
        elif word not in _IGNORED:
            stemmer = None if word.isascii() else _stemmer_by_script(word)
            stems.append((stemmer or english).stemWord(word))
    return stems


def _stemmer_by_script(word: str) -> Stemmer | None:
    script = unicodedata.name(word[0], "").partition(" ")[0]
    language = _STEMMED_BY_SCRIPT.get(script)
    return Stemmer(language, 0) if language else None


def folded(text: str) -> str:
    """Without case or accents, which people type one day and not the next."""
    plain = _NOT_ASCII.sub(lambda run: "".join(map(_without_accents, run[0])), text)
    return unicodedata.normalize("NFC", plain.lower())


@lru_cache(maxsize=4096)
def _without_accents(character: str) -> str:
    """One at a time, since normalising a long run of accents takes quadratic time."""
    letters = unicodedata.normalize("NFKD", character).casefold()
    return "".join(letter for letter in letters if not unicodedata.category(letter).startswith("M"))
