"""The problems that a team has accepted for now. The file holds no figure and no line number, so it seldom changes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from tabmate.agent_folder.folder import read_json
from tabmate.errors import SetupError, describe
from tabmate_cli.check.verdict import CheckedProblem

_SUBJECT_LENGTH = 160


class _Entry(BaseModel):
    """Only the id is compared. The rest is for whoever reviews the file."""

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


def read_baseline(file: Path) -> set[str]:
    """The ids. A file that is not there holds none."""
    if not file.exists():
        return set()
    try:
        baseline = _Baseline.model_validate(read_json(file))
    except ValidationError as error:
        raise SetupError(f"{file} is not a baseline that this release can read: {describe(error.errors())}") from None
    return {entry.id for entry in baseline.problems}


def write_baseline(file: Path, problems: Iterable[CheckedProblem]) -> None:
    entries = sorted((_entry(problem).model_dump() for problem in problems), key=lambda entry: [*entry.values()])
    lines = [json.dumps({key: value for key, value in entry.items() if value}, ensure_ascii=False) for entry in entries]
    # One problem to a line, so that a diff shows which came and which went.
    listed = ",".join(f"\n  {line}" for line in lines)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'{{"version": 1, "problems": [{listed}\n]}}\n', encoding="utf-8")
    except OSError as error:
        raise SetupError(f"{file} cannot be written: {error.strerror}.") from None


def _entry(problem: CheckedProblem) -> _Entry:
    code = problem.code
    return _Entry(
        service=problem.service,
        route=problem.route,
        kind=problem.kind,
        file=(code and code.file) or "",
        function=(code and code.function) or "",
        subject=problem.subject[:_SUBJECT_LENGTH],
        id=problem.id,
    )
