"""One run of the app's tests, with or without changes, as the probe recorded it."""

import gzip
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from tabmate.analysis.row_loops import RowLoop
from tabmate.analysis.spans import Span

Key = tuple[str, int]
"""The same request in any run: its test, and its turn among that test's requests."""

Load = tuple[str, str, str, str]
"""What is loaded for each row and how, and the file and the function that built the rows' query."""

_VALUES_KEPT = 300


class _Record(Struct):
    """A line that `tabmate_probe.trial` wrote."""

    event: str
    request: str = ""
    text: str = ""
    data: bytes = b""  # compressed


@dataclass
class Exchange:
    """One request, with all that its caller or the database can tell of it."""

    key: Key
    head: bytes = b""  # the status and the headers
    parts: list[bytes] = field(default_factory=list)
    writes: list[bytes] = field(default_factory=list)  # each statement with its values
    is_unread: bool = False  # it is streamed, and the test did not read it to the end
    stored: tuple[str, ...] = ()  # the last texts that were inserted before it, the newest first
    queries: int = 0
    loads: set[Load] = field(default_factory=set)
    built_at: set[str] = field(default_factory=set)  # each `file:line` that had a part in building its queries

    @property
    def body(self) -> bytes:
        body = b"".join(map(zlib.decompress, self.parts))
        if b"gzip" in self.head:
            with suppress(OSError, EOFError, zlib.error):  # a test may read only the start of a stream
                return gzip.decompress(body)
        return body

    @property
    def values_shown(self) -> list[int]:
        """Which of `stored` the body shows, in its order. A UUID may be stored without its dashes."""
        body = self.body.replace(b"-", b"")
        places = [body.find(text.replace("-", "").encode()) if text else -1 for text in self.stored]
        return [age for place, age in sorted((place, age) for age, place in enumerate(places)) if place >= 0]

    @property
    def written(self) -> bytes:
        return b"\n".join(map(zlib.decompress, self.writes))


@dataclass
class Trial:
    passed: bool
    spans: Sequence[Span]  # each request as a trace of its own
    exchanges: dict[Key, Exchange] = field(default_factory=dict)
    of_query: dict[str, Exchange] = field(default_factory=dict)  # by the id of its span
    failed_tests: set[str] = field(default_factory=set)
    patched_files: set[str] = field(default_factory=set)  # that Python did load in their patched form
    can_select_tests: bool = False


def read_trial(records: Iterable[bytes], spans: Sequence[Span], *, passed: bool) -> Trial:
    trial = Trial(passed, spans)
    requests: dict[str, Exchange] = {}
    turns: Counter[str] = Counter()
    stored: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_VALUES_KEPT))  # by process
    for record in _decoded(records):
        match record.event:
            case "runner":
                trial.can_select_tests = True
            case "failed":
                trial.failed_tests.add(record.text)
            case "loaded":
                trial.patched_files.add(record.text)
            case "request":
                turns[record.text] += 1
                key = record.text, turns[record.text]
                # A server in a process of its own may be given its rows by the tests.
                texts = stored.get(record.request.partition(".")[0]) or next(iter(stored.values()), ())
                requests[record.request] = trial.exchanges[key] = Exchange(key, stored=tuple(texts))
            case "stored":
                stored[record.request].extendleft(record.text.split("\0"))
            case "stream" | "end":
                requests[record.request].is_unread = record.event == "stream"
            case "head":
                requests[record.request].head = record.text.encode()
            case "built":
                requests[record.request].built_at.update(record.text.splitlines())
            case "body":
                requests[record.request].parts.append(record.data)
            case "query":
                exchange = trial.of_query[record.text] = requests[record.request]
                exchange.queries += 1
                exchange.writes += [record.data] if record.data else []
    for span in spans:
        if span.row_loop and span.id in trial.of_query:
            trial.of_query[span.id].loads |= loads_of(span.row_loop)
    return trial


def loads_of(loop: RowLoop) -> set[Load]:
    """Without line numbers, which a change moves."""
    built = [place for place in loop.places if place.form != "caller"]
    return {(loop.how, str(loop.step), place.file, place.function.removesuffix(".get_queryset")) for place in built}


def _decoded(lines: Iterable[bytes]) -> Iterable[_Record]:
    decoder = msgspec.json.Decoder(_Record)
    for line in lines:
        with suppress(msgspec.DecodeError):  # a line of a process that was killed as it wrote
            yield decoder.decode(line)
