"""The changes that could mend each loop, and the files with those changes made."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tabmate.analysis.call_sites import CallSite
from tabmate.analysis.fix import django, sqlalchemy
from tabmate.analysis.fix.sources import Edits, Source, Unwritable
from tabmate.analysis.remedies.loading import Loading, loadings
from tabmate.analysis.row_loops import RowLoop

_MOST_PLACES = 4  # each that fails costs a run
# A join would lock more rows, or be refused by PostgreSQL, and tests on SQLite show neither.
_BARS_A_JOIN = frozenset({"select_for_update", "with_for_update", "group_by"})


@dataclass(frozen=True)
class Change:
    loading: Loading
    counted_at: tuple[CallSite, ...] = ()  # the lines that then read an annotation

    @property
    def file(self) -> str:
        return self.loading.place.file

    @property
    def place(self) -> str:
        return f"{self.file}:{self.loading.place.line}"

    def __str__(self) -> str:
        return f"{self.loading} at {self.place}"


class Workspace:
    """The app's files as they were when first read. Nothing here writes to them."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        """`read` raises `Unwritable` for a file that must not be changed."""
        self._read = read
        self.originals: dict[str, bytes] = {}
        self._sources: dict[str, Source] = {}

    def changes_for(self, loops: Sequence[RowLoop], counted_at: Sequence[CallSite]) -> list[Change]:
        """The ways to mend these loads of one result, the best first. Raises `Unwritable` if there is none."""
        annotated = loadings(loops)
        plain = {loading.place: loading for loading in loadings(loops, annotate=False)}
        changes, refusal = [], Unwritable("the line that builds its rows' query is not in the app's Python source")
        writable = [loading for loading in annotated if loading.place.form != "generic"]
        if len(writable) < len(annotated):
            refusal = Unwritable("the line that builds its rows' query serves other models too")
        for loading in list(self._reachable(writable))[:_MOST_PLACES]:
            ways = [Change(plain[loading.place]), Change(replace(plain[loading.place], may_join=False))]
            if loading.counts and all(site.file == loading.place.file for site in counted_at):
                ways.insert(0, Change(loading, tuple(counted_at)))
            for change in map(self._safely_joined, ways):
                try:
                    if self.patched([change]):
                        changes.append(change)
                except Unwritable as error:
                    refusal = error
        if not changes:
            raise refusal
        return list({str(change): change for change in reversed(changes)}.values())[::-1]

    def patched(self, changes: Iterable[Change]) -> dict[str, bytes]:
        """The files that these changes alter."""
        edits: dict[str, Edits] = {}
        for change in changes:
            source, of_file = self._source(change.file), edits.setdefault(change.file, Edits())
            if change.loading.orm == "django":
                django.write(source, change.loading, change.counted_at, of_file)
            else:
                sqlalchemy.write(source, change.loading, of_file)
        files = {file: self._source(file).edited(of_file) for file, of_file in sorted(edits.items())}
        return {file: content for file, content in files.items() if content != self.originals[file]}

    def _safely_joined(self, change: Change) -> Change:
        with suppress(Unwritable):
            if self._source(change.file).methods_at(change.loading.place.line) & _BARS_A_JOIN:
                return replace(change, loading=replace(change.loading, may_join=False))
        return change

    def _reachable(self, candidates: list[Loading]) -> Iterator[Loading]:
        """A helper's caller can add to the query only if the helper returns it."""
        is_passed_up = True
        for loading in candidates:
            if loading.place.form == "class":
                yield loading
            elif loading.place.form != "caller" or is_passed_up:
                yield loading
                is_passed_up = self._is_returned(loading)

    def _is_returned(self, loading: Loading) -> bool:
        try:
            source = self._source(loading.place.file)
            return source.is_returned((django if loading.orm == "django" else sqlalchemy).find(source, loading))
        except Unwritable:
            return False

    def _source(self, file: str) -> Source:
        if file not in self._sources:
            self.originals[file] = self._read(file)
            self._sources[file] = Source(self.originals[file])
        return self._sources[file]
