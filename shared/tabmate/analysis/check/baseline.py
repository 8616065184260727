"""The problems that a team has accepted for now. The file holds no time and no line number, so it seldom changes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from tabmate.analysis.check.verdict import Verdict, worst_first
from tabmate.analysis.fingerprint import Place

_SUBJECT_LENGTH = 160
_PLAINLY_NESTED = 2  # well above what is written as nested, so that other test data does not tip it
_CUT_WORD = 20  # what was cut in two may be masked differently


class Entry(BaseModel):
    """The id and a loop's size and tables are compared. The rest is mostly for whoever reviews the file."""

    service: str = ""
    route: str = ""
    kind: str = ""
    file: str = ""
    function: str = ""
    subject: str = ""
    calls_in_loop: int = 0  # 0 accepts any number, as version 1 does
    tables_in_loop: list[str] = []  # likewise
    nested: bool = False  # a call of its loop runs several times for a row, as often as the data has it
    id: str

    def lies_at(self, place: Place) -> bool:
        if (self.kind, self.service, self.function) != (place.kind, place.service, place.function):
            return False
        own = Place.named(self.kind, self.service, self.route, self.function, self.subject)
        if len(self.subject) < _SUBJECT_LENGTH:
            return own == place
        return own.route == place.route and place.subject.startswith(own.subject[:-_CUT_WORD])


class Baseline(BaseModel):
    version: Literal[1, 2]
    problems: list[Entry]

    @classmethod
    def of(cls, verdicts: Iterable[Verdict] = ()) -> "Baseline":
        entries = sorted(map(_entry, verdicts), key=lambda entry: [*entry.model_dump().values()])
        return cls(version=2, problems=entries)

    def text(self) -> str:
        """JSON with one problem to a line, so that a diff shows which came and which went."""
        lines = [json.dumps(entry.model_dump(exclude_defaults=True), ensure_ascii=False) for entry in self.problems]
        listed = ",".join(f"\n  {line}" for line in lines)
        return f'{{"version": {self.version}, "problems": [{listed}\n]}}\n'

    def accept(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """The same verdicts, in which a problem that is listed here no longer fails, unless its loop has grown."""
        entries = {entry.id: entry for entry in self.problems}
        if self.version == 1:
            entries |= _under_new_ids(entries, verdicts)
        return sorted(
            (_accepted(one, entries[one.id]) if one.id in entries else one for one in verdicts), key=worst_first
        )


def _accepted(verdict: Verdict, entry: Entry) -> Verdict:
    if 0 < entry.calls_in_loop < verdict.calls_in_loop:
        growth = f"It makes {verdict.calls_in_loop} different calls, and the baseline accepts {entry.calls_in_loop}."
        return replace(verdict, growth=growth)
    added = [table for table in verdict.tables_in_loop if table not in entry.tables_in_loop]
    if entry.tables_in_loop and added:
        return replace(verdict, growth=f"It queries {', '.join(added)}, which the baseline does not list.")
    if entry.calls_in_loop and not entry.nested and verdict.repeats_per_row >= _PLAINLY_NESTED:
        return replace(verdict, growth="It now has a loop within it, and the baseline accepts each call once a row.")
    return replace(verdict, new=False)


def _under_new_ids(entries: Mapping[str, Entry], verdicts: Sequence[Verdict]) -> dict[str, Entry]:
    """Release 0.2.0 masked less, and so made other ids. An entry whose id was not seen stands for one in its place."""
    seen = {verdict.id for verdict in verdicts}
    unused = [entry for entry in entries.values() if entry.id not in seen]
    found = {}
    for verdict in (one for one in verdicts if one.id not in entries):
        places = {Place.of(finding, run.route) for finding, run in verdict.occurrences}
        if entry := next((one for one in unused if any(map(one.lies_at, places))), None):
            found[verdict.id] = entry
            unused.remove(entry)
    return found


def _entry(verdict: Verdict) -> Entry:
    finding = verdict.worst
    return Entry(
        service=finding.service,
        route=verdict.route,
        kind=finding.kind,
        file=(finding.code and finding.code.file) or "",
        function=(finding.code and finding.code.function) or "",
        subject=finding.subject[:_SUBJECT_LENGTH],
        calls_in_loop=verdict.calls_in_loop,
        tables_in_loop=verdict.tables_in_loop,
        nested=verdict.repeats_per_row > 1,
        id=verdict.id,
    )
