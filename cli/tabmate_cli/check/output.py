"""The result of a check: for a terminal, a program, a pull request's summary, or code scanning."""

import json
import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from tabmate.analysis.wording import counted, line
from tabmate.markdown.findings import plan, remedy
from tabmate.markdown.formatting import block, paragraphs, text
from tabmate.problems.items import CheckedProblem
from tabmate_cli.terminal import plain

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

_TESTS_NAMED = 3
_PROJECT_FILES = ("pyproject.toml", "package.json", "manage.py", "README.md")


class Result(NamedTuple):
    problems: Sequence[CheckedProblem]
    traces: int
    faults: Sequence[str]  # why there may be problems that were not seen


def as_json(result: Result) -> str:
    problems = [problem.model_dump(mode="json") for problem in result.problems]
    return json.dumps({"problems": problems} | ({"incomplete": result.faults} if result.faults else {}), indent=2)


def as_text(result: Result) -> str:
    return plain(paragraphs(*map(problem_as_text, result.problems), _summary(result)))


def problem_as_text(problem: CheckedProblem) -> str:
    lines = [f"{problem.title} in {problem.route}  [{_standing(problem)}]", str(problem.code or "")]
    if problem.new:
        lines += [
            line(_subject(problem), 300),
            problem.detail,
            str(problem.remedy or ""),
            problem.advice,
            *(problem.plan or "").splitlines(),
            _tests(problem),
        ]
    return "\n    ".join(filter(None, lines))


def as_markdown(result: Result) -> str:
    problems = result.problems
    parts = ["## Tabmate check", _summary(result), *(text(fault, 600) for fault in result.faults)]
    for problem in problems:
        if problem.new:
            parts += [
                f"### {problem.title} in {text(problem.route)}",
                f"At **{text(str(problem.code))}**" if problem.code else "",
                block(problem.subject, "sql" if problem.subject_is_query else "text") if _subject(problem) else "",
                text(problem.detail, 600),
                remedy(problem.remedy),
                problem.advice,
                plan(problem.plan),
                text(_tests(problem), 2000),
            ]
    others = [f"- {text(_one_line(problem))}" for problem in problems if not problem.new]
    if others:
        parts += ["### Not failing", "\n".join(others)]
    return paragraphs(*parts)


def as_sarif(result: Result, inputs: Sequence[Path]) -> str:
    problems, anchor = result.problems, _existing_file(inputs)
    notes = [{"level": "error", "message": {"text": fault}} for fault in result.faults]
    titles = {problem.kind: problem.title for problem in problems}
    rules = [{"id": kind, "shortDescription": {"text": title}} for kind, title in sorted(titles.items())]
    run = {
        "tool": {"driver": {"name": "Tabmate", "version": version("tabmate"), "rules": rules}},
        "invocations": [{"executionSuccessful": not notes, "toolExecutionNotifications": notes}],
        "results": [_sarif_result(problem, anchor) for problem in problems],
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _existing_file(inputs: Sequence[Path]) -> str:
    """Where a problem with no line of code is put, since GitHub refuses a result that has no file."""
    repository = _repository()
    known = [*inputs[:1], *map(Path, _PROJECT_FILES), *inputs[1:], *sorted(Path.cwd().iterdir())]
    files = [file.resolve() for file in (*known, *sorted(repository.iterdir())) if file.is_file()]
    # The shell has already made the file that this is written to, and it is empty.
    usable = (file for file in files if file.is_relative_to(repository) and file.stat().st_size)
    return str(next(usable, files[0] if files else Path.cwd()))


def _sarif_result(problem: CheckedProblem, anchor: str) -> dict[str, Any]:
    test_files = (test.partition("::")[0] for test in problem.tests if "::" in test)
    anchor = next(filter(os.path.isfile, test_files), anchor)
    code = (problem.remedy and problem.remedy.code) or problem.code
    # A page's script is named by its address where no file of the project is known to be its source.
    is_an_address = problem.route.startswith("/") and str(code).startswith(("/", "http:", "https:"))
    file, number = (code.file, code.line) if code and code.file and not is_an_address else (anchor, None)
    place = {"artifactLocation": {"uri": _uri(file)}, "region": {"startLine": number or 1}}
    sentences = [f"{problem.title} in {problem.route}.", problem.detail, line(_subject(problem), 300)]
    sentences += [
        f"At {code}" if code and is_an_address else "",
        str(problem.remedy or ""),
        problem.advice,
        _tests(problem),
    ]
    return {
        "ruleId": problem.kind,
        "level": "error" if problem.new else "note",
        "message": {"text": "\n".join(filter(None, sentences))},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"tabmateProblem/v1": problem.id},
    }


def _uri(file: str) -> str:
    """From the repository's root, where code scanning looks for it, even if the check ran in a folder below."""
    repository = _repository()
    path = Path.cwd() / file.replace("\\", "/")
    return quote(path.relative_to(repository).as_posix() if path.is_relative_to(repository) else path.as_posix())


def _repository() -> Path:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _tests(problem: CheckedProblem) -> str:
    more = len(problem.tests) - _TESTS_NAMED
    names = ", ".join(problem.tests[:_TESTS_NAMED]) + (f" and {counted(more, 'more test')}" if more > 0 else "")
    return f"Shown by {names}" if names else ""


def _subject(problem: CheckedProblem) -> str:
    return "" if problem.subject == problem.route else problem.subject


def _standing(problem: CheckedProblem) -> str:
    if problem.new:
        return "new"
    if problem.on_purpose:
        return "on purpose"
    return "depends on the machine's speed" if problem.timed else "in the baseline"


def _one_line(problem: CheckedProblem) -> str:
    place = f", at {problem.code}" if problem.code else ""
    return f"{problem.title} in {problem.route}{place}: {_standing(problem)}"


def _summary(result: Result) -> str:
    new, traces = sum(problem.new for problem in result.problems), counted(result.traces, "trace")
    if result.faults:
        return f"Incomplete: {counted(new, 'new problem')} in the {traces} that came, and there may be more."
    if not new:
        return f"No new problems in {traces}."
    return f"{counted(new, 'new problem')} in {traces}. To accept a problem, run with --update-baseline."
