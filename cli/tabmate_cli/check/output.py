"""The result of a check: for a terminal, a program, a pull request's summary, or code scanning."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tabmate.analysis.wording import counted, line
from tabmate.markdown.findings import remedy
from tabmate.markdown.formatting import block, paragraphs, text
from tabmate.problems.items import CheckedProblem
from tabmate_cli.terminal import plain

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

Problems = Sequence[CheckedProblem]


def as_json(problems: Problems) -> str:
    return json.dumps({"problems": [problem.model_dump(mode="json") for problem in problems]}, indent=2)


def as_text(problems: Problems, traces: int) -> str:
    return plain(paragraphs(*map(problem_as_text, problems), _summary(problems, traces)))


def problem_as_text(problem: CheckedProblem) -> str:
    lines = [f"{problem.title} in {problem.route}  [{_standing(problem)}]", str(problem.code or "")]
    if problem.new:
        lines += [line(_subject(problem), 300), problem.detail, str(problem.remedy or ""), problem.advice]
    return "\n    ".join(filter(None, lines))


def as_markdown(problems: Problems, traces: int) -> str:
    parts = ["## Tabmate check", _summary(problems, traces)]
    for problem in problems:
        if problem.new:
            parts += [
                f"### {problem.title} in {text(problem.route)}",
                f"At **{text(str(problem.code))}**" if problem.code else "",
                block(problem.subject, "sql" if problem.subject_is_query else "text") if _subject(problem) else "",
                text(problem.detail, 600),
                remedy(problem.remedy),
                problem.advice,
            ]
    others = [f"- {text(_one_line(problem))}" for problem in problems if not problem.new]
    if others:
        parts += ["### Not failing", "\n".join(others)]
    return paragraphs(*parts)


def as_sarif(problems: Problems, baseline: Path) -> str:
    titles = {problem.kind: problem.title for problem in problems}
    rules = [{"id": kind, "shortDescription": {"text": title}} for kind, title in sorted(titles.items())]
    run = {
        "tool": {"driver": {"name": "Tabmate", "version": version("tabmate"), "rules": rules}},
        "results": [_sarif_result(problem, baseline) for problem in problems],
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_result(problem: CheckedProblem, baseline: Path) -> dict[str, Any]:
    # GitHub refuses a result that has no file, so one that has no line of code points at the baseline.
    code = (problem.remedy and problem.remedy.code) or problem.code
    file, number = (code.file, code.line) if code and code.file else (baseline.name, None)
    place = {"artifactLocation": {"uri": _uri(file)}, "region": {"startLine": number or 1}}
    sentences = [f"{problem.title} in {problem.route}.", problem.detail, line(_subject(problem), 300)]
    sentences += [str(problem.remedy or ""), problem.advice]
    return {
        "ruleId": problem.kind,
        "level": "error" if problem.new else "note",
        "message": {"text": "\n".join(filter(None, sentences))},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"tabmateProblem/v1": problem.id},
    }


def _uri(file: str) -> str:
    """From the repository's root, where code scanning looks for it, even if the check ran in a folder below."""
    here = Path.cwd()
    repository = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    path = here / file.replace("\\", "/")
    return quote(path.relative_to(repository).as_posix() if path.is_relative_to(repository) else path.as_posix())


def _subject(problem: CheckedProblem) -> str:
    return "" if problem.subject == problem.route else problem.subject


def _standing(problem: CheckedProblem) -> str:
    if problem.new:
        return "new"
    return "depends on the machine's speed" if problem.timed else "in the baseline"


def _one_line(problem: CheckedProblem) -> str:
    place = f", at {problem.code}" if problem.code else ""
    return f"{problem.title} in {problem.route}{place}: {_standing(problem)}"


def _summary(problems: Problems, traces: int) -> str:
    new = sum(problem.new for problem in problems)
    if not new:
        return f"No new problems in {counted(traces, 'trace')}."
    return (
        f"{counted(new, 'new problem')} in {counted(traces, 'trace')}. To accept a problem, run with --update-baseline."
    )
