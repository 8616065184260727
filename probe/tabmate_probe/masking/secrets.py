"""Credentials, taken out of text that others wrote: a span's attributes, or an exception's message."""

import re

MASK = "***"

SECRET_WORDS = (
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|credential|authorization|cookie|signature|csrf|xsrf|jwt"
    r"|(?:api|access|private|secret|license)[-_. ]?key|sess(?:ion)?[-_.]?id|card[-_. ]?(?:number|no)|credit[-_. ]?card"
)
_SECRETS = [
    (re.compile(r"(?<=://)[^/\s]*@"), ""),
    (re.compile(r"(?<=[^\s?])([?&#][\w.%\[\]-]{1,64}=)[^\s&#\"']*"), rf"\1{MASK}"),
    (re.compile(r"(\bkey=)[^\s&#\"']{8,}", re.IGNORECASE), rf"\1{MASK}"),
    (re.compile(r"((?:cookie|authorization)[\"']?\s*[=:]\s*).+", re.IGNORECASE), rf"\1{MASK}"),
    (re.compile(r"\b(bearer|basic) (?=[a-z]*[^a-z\s])[\w.~+/=-]{8,}", re.IGNORECASE), rf"\1 {MASK}"),
    (
        re.compile(
            rf"""((?:{SECRET_WORDS})\w{{0,16}}["']?\s*(?:=|:(?!:))\s*)(?:"[^"]*"?|'[^']*'?|[^\s&;,]+)""", re.IGNORECASE
        ),
        rf"\1{MASK}",
    ),
    # A token's header stops where another could begin, or each `-eyJ` would start a search to the end of the text.
    (re.compile(r"\beyJ(?:(?!-eyJ)[\w-]){8,}\.[\w.-]+"), MASK),
    (re.compile(r"\b(?:(?:[sr]k|gh[opsu]|xox[abp]|glpat)[-_][\w-]{16,}|AKIA[A-Z\d]{16})"), MASK),
]
# Most names and addresses hold none of these, and one search spares them all of the above.
_MAY_HOLD_A_SECRET = re.compile(r"[@=]|:(?!//|\d+/)|eyJ|AKIA|[Bb](?:earer|asic) |BEARER|[\w.-]{16}")


def mask_secrets(text: str) -> str:
    """Without credentials in addresses, query values, tokens, or whatever follows a word such as `password=`."""
    if _MAY_HOLD_A_SECRET.search(text):
        for pattern, replacement in _SECRETS:
            text = pattern.sub(replacement, text)
    return text
