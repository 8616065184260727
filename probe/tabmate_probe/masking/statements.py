"""Database statements without their literals: safe to keep, and alike when only the values differ."""

import re
from functools import lru_cache

from tabmate_probe.masking.secrets import mask_secrets

MAX_STATEMENT = 16_000

# In lower case, "select … from" may be prose, so it needs some of SQL's punctuation.
SQL = re.compile(
    r"\bSELECT\b.{1,2000}?\b(?i:from)\b"
    r"|(?i:\b(?:select\b(?=.{0,2000}?(?:[*=(`]|\bwhere\b)| [\"']| [\w.]+,).{1,2000}?\bfrom"
    r"|insert\s+into|update\s+\S+\s+set|delete\s+from)\b)",
    re.DOTALL,
)

# Whatever is left open runs to the end of the statement. Otherwise each later opening would be tried in turn.
_LITERALS = r"""
    (?=[-/#\['"`$\dA-Fa-fEeNnQqXx]) (?:
      (?P<comment> /\*.*?(?:\*/|\Z) | --[^\n]* | (?<!\S)\#[ ][^\n']{0,200}'[^\n]{0,200}\n )
    | \b[Nn]?[Qq]' (?: \[.*?\]' | \(.*?\)' | \{.*?\}' | <.*?>' | (?P<mark>[!#|~^]).*?(?P=mark)' | [\[({<!\#|~^].* )
    # Dialects disagree on whether \' ends a string, so such a string runs to the statement's last quote.
    | (?:\b[EeNnXxBb])? '(?:[^'\\]|''|\\[^'])* (?: ' | \\'(?:.*')? | (?P<unclosed> \\?\Z ) )
    | (?<![\w$]) \$(?P<tag>[A-Za-z_]*)\$ .*? (?:\$(?P=tag)\$|\Z)
    | (?P<quoted> "(?:[^"\\]|\\.)* (?: " | \\?\Z ) )
    | (?P<name> `[^`]*` | BRACKETED )
    | \b[\dA-Fa-f]{8}(?:-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12}\b
    | (?<![\w$@?])(?<![\s(=,]:) \d[\w.]*(?:(?<=[eE])[-+]\d+)?
    )"""
# Brackets hold a name in SQL Server. Elsewhere they may hold an array, so only words with an apostrophe are a name.
_SQL_SERVER_LITERAL = re.compile(_LITERALS.replace("BRACKETED", r"\[(?:[^\]]|\]\]){1,128}\]"), re.VERBOSE | re.DOTALL)
_LITERAL = re.compile(
    _LITERALS.replace("BRACKETED", r"(?<![\w\])])\[(?![EeNnXxBb]')[^\W\d][\w -]{0,64}(?<=\w)'[\w -]{0,64}\]"),
    re.VERBOSE | re.DOTALL,
)
_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|/\*.*?(?:\*/|\Z)|--[^\n]*""", re.DOTALL)
# Double quotes hold a name in standard SQL, and a string in MySQL, SQLite and JSON. The place tells which.
_BEFORE_A_VALUE = re.compile(
    r"(?:[=<>:]|\b(?:like|between|then|else|by(?<=identified by)|password))\s*\Z", re.IGNORECASE
)
_VALUES_BEGIN = re.compile(r"\b(?:values|in)\s*\((?!\s*select\b)|[{]", re.IGNORECASE)
_VALUES_END = re.compile(r"\b(?:returning|conflict|select|from|where|and|or|order|group)\b(?!\")", re.IGNORECASE)
_BEFORE_A_COLLECTION = re.compile(r'\A\W*(?:find|insert|update|delete|aggregate|count|distinct)"?\s*:\s*\Z')
_AFTER_A_NAME = re.compile(r"\.|\s*:(?!:)")

_STRINGS_IN_DOUBLE_QUOTES = {"mysql", "mariadb"}
_SQL_SERVER = {"mssql", "microsoft.sql_server", "mssqlcompact"}
_KEY_VALUE_STORES = {"redis", "valkey", "memcached"}
_KEY_VALUE_COMMAND = re.compile(
    r"(?:auth|hello|[hm]{0,2}[gs]et(?:all|ex|nx)?|del|expire|[lr]push|b[lr]pop|[sz]add) [^\s=]+(?: (?!=|to )|\Z)",
    re.IGNORECASE,
)

PLACEHOLDER = re.compile(r"\?|\$\d+|%s|%\(\w+\)s|:(?<![:\w]:)\w+|@\w+")
_STRING = re.compile(r"'[^']*'")
_CUT_SHORT = ("other arguments]", "...", "…")


def mask_statement(statement: str, system: str = "") -> str:
    """The statement on one line, without comments, and with `?` for each literal."""
    # Cutting first bounds the work, and is safe: a string left open is masked to the end.
    return _mask_statement(statement[:MAX_STATEMENT], system)


def mask_query(statement: str, system: str) -> str:
    """A span's statement. That of a search engine may be an address, with credentials."""
    masked = mask_statement(statement, system)
    return mask_secrets(masked) if "://" in masked else masked


@lru_cache(maxsize=2048)
def _mask_statement(statement: str, system: str) -> str:
    statement = statement.strip()
    if is_key_value(statement, system):
        masked = " ".join(map(_mask_command, statement.splitlines()[:1]))
    else:
        masked = _mask_literals(statement, system)
    return " ".join(masked.split())


def is_key_value(statement: str, system: str) -> bool:
    return system in _KEY_VALUE_STORES or (not system and _KEY_VALUE_COMMAND.match(statement) is not None)


def _mask_literals(statement: str, system: str) -> str:
    quotes_are_strings = system in _STRINGS_IN_DOUBLE_QUOTES
    literal = _SQL_SERVER_LITERAL if system in _SQL_SERVER else _LITERAL
    if "'" in statement:
        statement = _cut_if_quotes_are_unpaired(statement, literal)
    in_values, seen = False, 0

    def mask(match: re.Match[str]) -> str:
        nonlocal in_values, seen
        if match.lastgroup == "comment":
            return " "
        if match.lastgroup == "name":
            return match[0]
        if match.lastgroup != "quoted":
            return "?"
        before, seen = statement[seen : match.start()], match.end()
        beginnings = [begin.end() for begin in _VALUES_BEGIN.finditer(before)]
        if beginnings or in_values:
            in_values = not _VALUES_END.search(before, max(beginnings, default=0))
        if _AFTER_A_NAME.match(statement, seen) or _BEFORE_A_COLLECTION.match(statement[: min(match.start(), 40)]):
            return match[0]
        is_value = quotes_are_strings or in_values or _BEFORE_A_VALUE.search(before[-20:])
        return "?" if is_value else match[0]

    return literal.sub(mask, statement)


def _cut_if_quotes_are_unpaired(statement: str, literal: re.Pattern[str]) -> str:
    """A string left open may mean that a stray apostrophe turned every string inside out, so all of them go."""
    strings = [match for match in literal.finditer(statement) if match.lastgroup in (None, "unclosed")]
    if not strings or strings[-1].lastgroup != "unclosed":
        return statement
    first = next(match for match in strings if "'" in match[0])
    return statement[: first.start()] + "?"


def _mask_command(command: str) -> str:
    """`SET session:4f2a value` becomes `SET session:? ?`: of all the arguments only the key's prefix stays."""
    verb, *arguments = command.split() or [""]
    if not arguments:
        return verb
    prefix = re.match(r"[A-Za-z_.-]{1,32}:", arguments[0])
    key = f"{prefix[0]}?" if prefix and verb.upper() != "AUTH" else "?"
    return f"{verb} {key} ?" if len(arguments) > 1 else f"{verb} {key}"


def with_its_values(statement: str) -> str:
    """The text that tells one execution from another, or "" if its values were not recorded."""
    if len(statement) > MAX_STATEMENT:
        return ""
    if "/*" in statement or "--" in statement:
        statement = _COMMENT.sub(r"\1", statement).strip()
    is_bare_command = " " not in statement and "{" not in statement
    if is_bare_command or "'?'" in statement or statement.endswith(_CUT_SHORT):
        return ""
    unquoted = _STRING.sub("", statement) if "'" in statement else statement
    return "" if PLACEHOLDER.search(unquoted) else statement
