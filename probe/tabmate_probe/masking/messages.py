"""An exception's message without its values. What it quotes is a value, unless it has a name's place and shape.

KeyError: 'tax_rate'                                 stays
invalid literal for int() with base 10: 'abc'   ->   invalid literal for int() with base 10: '***'
Key (email)=(ann) already exists                ->   Key (email)=*** already exists
"""

import re
from functools import lru_cache

from tabmate_probe.masking.addresses import mask_path
from tabmate_probe.masking.secrets import MASK, mask_secrets
from tabmate_probe.masking.shapes import EMAIL, is_opaque
from tabmate_probe.masking.statements import SQL, mask_statement
from tabmate_probe.masking.text import mask_text

MAX_MESSAGE = 300

# A value may hold brackets of its own, so one in brackets runs to the last that closes.
_BRACKETED = r"[(\[{](?:.*…$|(?:(?! \[SQL: ).)*[)\]}]|.*)"
# What introduces a value that no quotes delimit, and how far the value runs.
_VALUE_PLACES = [
    re.compile(pattern)
    for pattern in (
        r"(\binput_value=).*?(?=, input_type=\w+\]|$)",
        r"(\b(?:param(?:eter)?s|args|bindings|dup key|args beginning with|JSON data, line \d+): ).*",
        r"(\bLINE \d+: )(?!(?i:select|insert|update|delete)\b).*?(?= \[SQL: |$)",  # it may begin inside a string
        rf"((?:\)=|\b(?:values?(?: is|:)|[Vv]alues?|contains|entry|got|[Rr]eceived(?: type \w+)?) )){_BRACKETED}",
        r"(^|', |: )(?:\.\.\.)?\".*(?= is not valid JSON)",
        r"(\bconvert ).*(?= to a BigInt)",
        r"(\boperator to search for \S+ in |\bNo enum constant [\w.$]+\.).*",
        r"(\bcolumn \d+: ).{0,200}?(?= \^)",  # a parser's excerpt
        r"('input': ).*?(?=, '(?:ctx|url)': |\},? \{'type'|\}\]?$|$)",  # pydantic's errors, as FastAPI lists them
        r"((?<!status)(?<!code)['\"]: ?)-?\d+(?:\.\d+)?(?=[,}])",
        r"(<[A-Z]\w*: )[^<>]*(?=>)",  # a Django model
        r"(\b(?:[Pp]assword|[Tt]oken|[Ss]ecret|API key|PIN|OTP) (?:is )?)(?=[^\s'\"]*(?:\d|[a-z][A-Z]))[^\s'\"]{4,}",
        # Redis and its clients quote a command's arguments, which for AUTH and HELLO are the password.
        r"(\b(?:AUTH|HELLO)[`'\"]?,? |HELLO option |Command # \d+ \(\w+ )(?!failed|called|command|option).+",
    )
]
# The few words that end a complaint about input, as in `Unknown string format: abc`. More would be an explanation.
_REJECTED = re.compile(
    r"(\b(?:(?:invalid|unknown|illegal|malformed|unrecogni[sz]ed|incorrect|bad) [\w -]{1,40}"
    r"|remains|user(?:name)?|phone|value|input): )"
    r"(?!b?['\"]|\d{1,5}$|https?:|.{0,40}(?:time\w* ?out|exceeded|refused))\S+(?: \S+){0,2}$",
    re.IGNORECASE,
)
_ASSIGNED = re.compile(
    rf"(\b(?!(?:\w*type|host|port|\w*errno|status|\w*timeout)=)\w+'?=)"
    rf"(?!b?['\"]|\d{{1,5}}\b(?![ -]\d)|None\b|\*)(?:{_BRACKETED}|[^\s,;&)\]'\"]+)"
)


def _quoted(opening: str, closing: str) -> str:
    """A quote inside the value does not end it: one before a letter, or one that another closing quote follows."""
    followed_by_another = rf"(?:[^{opening}{closing}]*[^\s(\[{{=:,{opening}{closing}])?{closing}(?!\w)"
    return rf"{opening}(?:\\.|[^\\])*?(?:{closing}(?!\w|{followed_by_another})|\\?$)"


_QUOTES = ("''", '""', "``", "“”", "‘’", "«»")
_QUOTED = re.compile(rf"(?:(?<!\w)|(?<=\b[bN]))(?:{'|'.join(_quoted(*pair) for pair in _QUOTES)})")
_RUBY_QUOTES = re.compile(r"`([\w.:?!=]+)'")
_NAME = re.compile(r"[A-Za-z_$][\w$.:<>\[\]/-]{0,127}(?:\(\))?")
_BEFORE_A_NAME = re.compile(
    r"(?:\b(?:attribute|column(?: name)?|table|relation|constraint|index|schema|database|sequence|collection"
    r"|(?:for|foreign|primary) key|(?:in|type) object|object name|module(?: named)?|import name|package|class|type"
    r"|function|method|variable|fields?|keyword|property|path|reading|setting|template|filter|tag|model|lookup|subcommand|invoke|because"
    r"|(?:keyword|positional|only|required|for) arguments?|(?:bind|required) parameter|reverse for|instances of"
    r"|did you mean|(?:select|prefetch)_related|for [-+*/%&|]+):? \(?|\bhost=|\w\."
    r"|\{'type': |'loc': [(\[])$",
    re.IGNORECASE,
)
_AFTER_A_NAME = re.compile(
    r" (?:object|argument|codec|property|invocation|instance|is not (?:defined|callable|a function)|is undefined)\b"
)
_BEFORE_A_KEY = re.compile(r"(?:Key(?:NotFound)?(?:Error|Exception)[:(] ?|(?:given|array) key )$")
_BETWEEN_NAMES = re.compile(r",? (?:and |or |from )?")
_HARMLESS = re.compile(
    r"[^\w\s]{0,3}|(?:%[A-Za-z][^\w%]{0,2}T?)+|[1-5]\d\d(?: [A-Z][A-Za-z]+)+"  # an operator, a format, a status
    r"|str|int|float|bool|bytes|list|dict|tuple|NoneType|None|null|undefined|\[object Object\]|\w+ object"
)
# The repr of an exception, or of a list of them, quotes its message.
_BEFORE_A_MESSAGE = re.compile(
    r"(?:(?:Error|Exception|Disconnected)\((?:.*, )?|\(\d+, b?|\('[\w*]{3,5}', |'msg': "
    r"|(?:string|details|message) ?= ?)$"
)
_BEFORE_A_SENTENCE = re.compile(r"(?:[\[(]|\.['\"], )$")
_BEFORE_AN_ADDRESS = re.compile(r"\b(?:url|directory|denied|open|stat|module):? $", re.IGNORECASE)

_PATH = re.compile(r"(://[^/\s]*|(?<![^\s'\"(=]))(/[^\s?#'\"]*[^\s?#'\".,:;)])")
_NUMBER = re.compile(r"(?<![\w.:-])\+?(?:\(\d+\) ?)?\d(?:[ -]?\d){5,}(?![\w-]| ?(?:ms|bytes|milliseconds)\b)")
_WORD = re.compile(r"[A-Za-z0-9][\w+=-]{7,}", re.ASCII)
_CODE = re.compile(r"(?!ORA-|SQL)[A-Za-z]+-\d{4,}")
_DEEPEST = 3
_LOOKED_BACK = 80  # characters, for what says whether a quoted text is a name
_SHORTEST_REPEATED = 6


def mask_message(message: str, kind: str = "", limit: int = MAX_MESSAGE) -> str:
    """`kind` is the exception's type, where the message does not begin with it."""
    # One character more shows that it was cut. Of the type only the end is read.
    return _mask_message(message[: 4 * limit + 1], kind[-_LOOKED_BACK:], limit)


@lru_cache(maxsize=256)  # each span on an exception's way up records it again, and so does the next request
def _mask_message(message: str, kind: str, limit: int) -> str:
    is_cut = len(message) > 4 * limit
    message = " ".join(message[: 4 * limit].split()) + "…" * is_cut
    message = _RUBY_QUOTES.sub(r"'\1'", message)
    values = []
    for place in _VALUE_PLACES:
        values += [found[0][len(found[1]) :].strip("'\"") for found in place.finditer(message)]
        message = place.sub(rf"\1{MASK}", message)
    message = mask_secrets(_without_repeats(message, values))
    sql = SQL.search(message)
    prose, statement = (message[: sql.start()], message[sql.start() :]) if sql else (message, "")
    return mask_text(_mask_prose(prose, f"{kind}: ") + EMAIL.sub(MASK, mask_statement(statement)), limit)


def _mask_prose(text: str, lead: str, depth: int = 0) -> str:
    text = _ASSIGNED.sub(rf"\1{MASK}", text)
    text = _REJECTED.sub(lambda one: one[0] if _BEFORE_A_NAME.search(one[1]) else one[1] + MASK, text)
    masked, seen, was_a_name = "", 0, False
    values = []
    for quoted in _QUOTED.finditer(text):
        between, after = text[seen : quoted.start()], text[quoted.end() :]
        before = (lead + text[: quoted.start()])[-_LOOKED_BACK:]
        opening, inner, closing = quoted[0][0], quoted[0][1:-1], quoted[0][1:][-1:]
        if opening + closing not in _QUOTES:
            inner, closing = inner + closing, ""
        in_a_list = was_a_name and bool(_BETWEEN_NAMES.fullmatch(between))
        was_a_name = _is_a_name(inner, before, after, in_a_list)
        if not was_a_name and not _HARMLESS.fullmatch(inner):
            if depth < _DEEPEST and _is_prose(inner, before):
                inner = _mask_prose(inner, "", depth + 1)
            else:
                values.append(inner)
                inner = MASK
        masked += _mask_shapes(between) + opening + inner + closing
        seen = quoted.end()
    return _without_repeats(masked + _mask_shapes(text[seen:]), values)


def _without_repeats(text: str, values: list[str]) -> str:
    """A value may be said again, where nothing marks it as one."""
    for value in values:
        if len(value) >= _SHORTEST_REPEATED:
            text = text.replace(value, MASK)
    return text


def _is_prose(text: str, before: str) -> bool:
    """Whether what is quoted is a message or an address, of which only parts are values."""
    if " " not in text:
        return "/" in text and bool(_BEFORE_AN_ADDRESS.search(before))
    if _BEFORE_A_MESSAGE.search(before):
        return text.count(" ") >= 2 or text[0].isupper()
    return text.endswith(".") and bool(_BEFORE_A_SENTENCE.search(before))


def _is_a_name(text: str, before: str, after: str, in_a_list: bool) -> bool:
    if before.endswith(("host=", "server at ", "host name ")):
        return bool(re.fullmatch(r"[\w.:-]+", text))
    if not _NAME.fullmatch(text):
        return False
    if in_a_list or _BEFORE_A_NAME.search(before) or _AFTER_A_NAME.match(after):
        return not is_opaque(_without_hashes(text))
    # A key may be data as well as a name, so it must look more like one.
    is_a_key = (
        _BEFORE_A_KEY.search(before) or after[:1] == "=" or (after[:1] == ":" and before.endswith(("{", "{ ", ", ")))
    )
    return bool(is_a_key) and not is_opaque(text) and not re.search(r"\d{3}" if "_" in text else r"\d", text)


def _without_hashes(name: str) -> str:
    """Tools put one in the names of constraints, as in `reviews_book_id_b7e9bb6d_fk`."""
    return re.sub(r"(?<=_)[\da-fA-F]{8,16}(?=_)|(?<=__)[\dA-F]{8,16}$|(?<=^[UPF][QK]_)[\da-f]+$", "", name)


def _mask_shapes(text: str) -> str:
    text = _PATH.sub(lambda one: one[1] + mask_path(one[2], origin=one[1]), text)
    text = _NUMBER.sub(MASK, EMAIL.sub(MASK, text))
    return _WORD.sub(_mask_word, text)


def _mask_word(word: re.Match[str]) -> str:
    is_a_quantity = re.fullmatch(r"\d+(?:ms|s)", word[0]) or word.string.startswith((" ms", " bytes"), word.end())
    return MASK if not is_a_quantity and (is_opaque(_without_hashes(word[0])) or _CODE.fullmatch(word[0])) else word[0]
