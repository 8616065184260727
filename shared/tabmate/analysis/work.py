"""What a request did, apart from how long it took: which code ran, on which input, and with which calls and rows.

Two runs are worth comparing only if they did the same work. Nothing here holds a value.
"""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache

from pydantic import BaseModel

from tabmate.analysis.masking.statements import shape_of_statement

# The probe's `tabmate.code` has an entry for each file or function: a digest of its name, then one of its text.
_NAME_LENGTH, _TEXT_LENGTH = 5, 4
_ENTRY_LENGTH = _NAME_LENGTH + _TEXT_LENGTH

_NAME = r"""[\w$]+|"[^"]+"|`[^`]+`|\[[^\]]+\]"""
_TABLE = re.compile(rf"\b(?:FROM|JOIN|INTO|(?<!FOR )(?<!DO )UPDATE)\s+(?:(?:{_NAME})\.)*({_NAME})", re.IGNORECASE)
_COLUMNS = re.compile(r"(?is)\A\W*SELECT\b.*?(?=\bFROM\b)|\([^()?]*\)(?=\s*VALUES)| RETURNING .*")
_LIST = re.compile(r"\bIN\s*\(([^()]*)\)", re.IGNORECASE)
_KEY = re.compile(r"""\b(\w+)["`\]]? ?(?:[<>=]+|I?LIKE) ?\?|\? ?= ?(?:[\w"`]+\.)*["`]?(\w+)""")
_JOIN = re.compile(r"\bJOIN\b", re.IGNORECASE)
_PORT = re.compile(r":\d+(?=/)")
_NEXT_ROW = re.compile(r"\)\s*,\s*\(")


class Version(BaseModel, frozen=True):
    """The code that one service ran. A part that its trace does not record is empty."""

    app: str = ""  # tells apart two apps that were given the same default name
    release: str = ""  # a digest of `service.version` and the VCS revision
    code: str = ""  # the probe's entries

    @classmethod
    def of_files(cls, digests: Mapping[str, str]) -> "Version":
        """The code that these files make up, given a digest of each."""
        entries = (_short(f"{file}\n", _NAME_LENGTH) + _short(text, _TEXT_LENGTH) for file, text in digests.items())
        return cls(code="".join(sorted(entries)))

    def differs_from(self, other: "Version") -> bool:
        """Only what both know counts, so a module that one process has not yet imported is no change."""
        if self.release and other.release and self.release != other.release:
            return True
        own, others = _entries(self.code), _entries(other.code)
        return self.code != other.code and any(own[name] != others[name] for name in own.keys() & others.keys())

    def is_comparable_with(self, other: "Version") -> bool:
        return bool((self.release and other.release) or (self.code and other.code))

    def has_file(self, file: str) -> bool:
        return bool(self._entry(file))

    def has_other_file(self, earlier: "Version", file: str) -> bool:
        then, now = earlier._entry(file), self._entry(file)
        return bool(then and now and then != now)

    def has_other_function(self, earlier: "Version", file: str, line: int) -> bool:
        """Whether the function that was around this line has changed. The probe's `loaded_code.py` has the format."""
        function = earlier._entry(file, f":{line}")
        return bool(function and self._entry(file, "#") and not self._entry(file, f"#{function}"))

    def _entry(self, file: str, part: str = "") -> str:
        return _entries(self.code).get(_short(f"{file}\n{part}", _NAME_LENGTH), "")


class Step(BaseModel, frozen=True):
    """All of a request's calls that have one signature."""

    signature: str
    targets: tuple[str, ...]  # the tables that it names, its own first, or else the service or cache that it asks
    writes: bool = False
    count: int = 1
    rows: int | None = None  # the most that one call returned or changed, if the trace says
    batch: int = 0  # the most items that one call named, in an `IN` list or as rows of `VALUES`
    keys: tuple[str, ...] = ()  # the columns that it compares with one value each
    width: int = 0  # its columns and joins, which grow when it also fetches a relation
    has_site: bool = False  # it is known to come from a line of the app's own
    plan: str = ""  # a digest of the query's plan


class PageWork(BaseModel, frozen=True):
    """What a browser saw of a load or an act, beside its findings."""

    kind: str = ""  # of the action
    is_whole: bool = True
    sees: tuple[str, ...] = ()  # what this browser could record
    has_failed: bool = False  # a request to the app got no answer, or an error
    freeze_ms: float = 0  # the longest
    paint_ms: float = 0
    shift: float = 0
    loaded: tuple[str, ...] = ()  # digests of the paths of the files that loaded well
    sources: dict[str, tuple[str, ...]] = {}  # by problem: the scripts that it lies in, or digests of its broken paths


class Work(BaseModel, frozen=True):
    versions: dict[str, Version] = {}  # by service
    input: str = ""  # the same for the same request by the same user; empty if the trace cannot tell
    has_query_string: bool = False
    steps: tuple[Step, ...] = ()  # by their first start
    page: PageWork | None = None

    def step(self, signature: str) -> Step | None:
        return next((step for step in self.steps if step.signature == signature), None)


@lru_cache(maxsize=4096)
def signature_of(call: str) -> str:
    """A digest of a masked statement or address. Another column, port or length of a list changes nothing."""
    tables = tables_in(call)
    shape = shape_of_statement(call)
    text = f"{sorted(tables)} {_COLUMNS.sub('', shape)}" if tables else _PORT.sub("", shape)
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


@lru_cache(maxsize=4096)
def tables_in(statement: str) -> tuple[str, ...]:
    """Those of the outermost query first."""
    found = sorted(_TABLE.finditer(statement), key=lambda match: _depth(statement, match.start()))
    return tuple(dict.fromkeys(match[1].strip('"`[]').lower() for match in found))


@lru_cache(maxsize=4096)
def batch_in(statement: str) -> int:
    lists = (items.count(",") + 1 for items in _LIST.findall(statement) if "FROM" not in items.upper())
    more_rows = len(_NEXT_ROW.findall(statement))
    return max(*lists, more_rows + 1 if more_rows else 0, 0)


@lru_cache(maxsize=4096)
def keys_in(statement: str) -> tuple[str, ...]:
    return tuple(sorted({(left or right).lower() for left, right in _KEY.findall(shape_of_statement(statement))}))


@lru_cache(maxsize=4096)
def width_of(statement: str) -> int:
    columns = _COLUMNS.match(statement)
    return (columns[0].count(",") + 1 if columns else 0) + len(_JOIN.findall(statement))


def _short(text: str, length: int) -> str:
    return base64.b64encode(hashlib.sha256(text.encode(errors="replace")).digest()).decode()[:length]


def _depth(statement: str, position: int) -> int:
    return statement.count("(", 0, position) - statement.count(")", 0, position)


@lru_cache(maxsize=32)
def _entries(code: str) -> dict[str, str]:
    starts = range(0, len(code) - _ENTRY_LENGTH + 1, _ENTRY_LENGTH)
    return {code[at : at + _NAME_LENGTH]: code[at + _NAME_LENGTH : at + _ENTRY_LENGTH] for at in starts}
