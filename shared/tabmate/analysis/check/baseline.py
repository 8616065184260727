"""The problems that a team has accepted for now. The file holds no figure and no line number, so it seldom changes."""

import json
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from tabmate.analysis.check.verdict import Verdict
from tabmate.analysis.fingerprint import place_id
from tabmate_probe.masking.addresses import mask_span_name
from tabmate_probe.masking.secrets import MASK

_SUBJECT_LENGTH = 160


class _Entry(BaseModel):
    """The id is compared. The rest is mostly for whoever reviews the file."""

    service: str = ""
    route: str = ""
    kind: str = ""
    file: str = ""
    function: str = ""
    subject: str = ""
    id: str


class _Baseline(BaseModel):
    version: Literal[1]
    problems: list[_Entry]


def accepted_ids(document: object) -> set[str]:
    """The ids in a baseline's JSON. Raises `ValidationError`."""
    entries = _Baseline.model_validate(document).problems
    # An id that was made from a secret, which release 0.2.0 left in some addresses, is never made again.
    unmasked = [one for one in entries if any(map(_holds_a_secret, (one.route, one.subject)))]
    places = {place_id(one.kind, one.service, one.route, one.subject, one.function) for one in unmasked}
    return {entry.id for entry in entries} | places


def _holds_a_secret(name: str) -> bool:
    return mask_span_name(name).count(MASK) > name.count(MASK)


def baseline_text(verdicts: Iterable[Verdict]) -> str:
    """JSON with one problem to a line, so that a diff shows which came and which went."""
    entries = sorted((_entry(verdict).model_dump() for verdict in verdicts), key=lambda entry: [*entry.values()])
    lines = [json.dumps({key: value for key, value in entry.items() if value}, ensure_ascii=False) for entry in entries]
    listed = ",".join(f"\n  {line}" for line in lines)
    return f'{{"version": 1, "problems": [{listed}\n]}}\n'


def _entry(verdict: Verdict) -> _Entry:
    finding = verdict.worst
    return _Entry(
        service=finding.service,
        route=verdict.route,
        kind=finding.kind,
        file=(finding.code and finding.code.file) or "",
        function=(finding.code and finding.code.function) or "",
        subject=finding.subject[:_SUBJECT_LENGTH],
        id=verdict.id,
    )
