"""`tabmate check`: fail on a problem that is not in the baseline."""

import shutil
import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError
from typer.core import TyperCommand

from tabmate.errors import SetupError, TabmateError, describe

if TYPE_CHECKING:
    from tabmate.analysis.spans import Span

DEFAULT_BASELINE = Path("tabmate-baseline.json")
_NO_CALLS = "No query or outgoing call was traced, so no N+1 could show. See the limits in docs/ci.md."


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    SARIF = "sarif"


class FilesThenCommand(TyperCommand):
    """The parser drops `--`, and here it is what tells the files from the command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


def check(
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]... [-- COMMAND...]", help="Trace files, or a command to run under tracing."),
    ] = None,
    baseline: Annotated[Path, typer.Option(help="The problems that are accepted.")] = DEFAULT_BASELINE,
    update_baseline: Annotated[bool, typer.Option("--update-baseline", help="Accept the problems found.")] = False,
    output: Annotated[Format, typer.Option("--format", help="How to print the result.")] = Format.TEXT,
    timed: Annotated[bool, typer.Option("--timed", help="Also fail on problems that depend on speed.")] = False,
) -> None:
    """The gate for CI. Exits with 1 on a new problem, 0 on none, and 2 when it could not judge."""
    from tabmate.analysis.check.baseline import baseline_text
    from tabmate.analysis.check.verdict import judge
    from tabmate.problems.items import CheckedProblem
    from tabmate_cli.check import output as formats
    from tabmate_cli.trace_files import folder_thresholds

    thresholds = folder_thresholds()
    # An update does not read the file, so that it also settles a merge conflict in it.
    accepted = set() if update_baseline else read_baseline(baseline)
    spans = _gather(files or [], context.meta["command"], keep_stdout_free=output is not Format.TEXT)
    verdicts = judge(spans, thresholds, accepted, fail_on_timed=timed)
    if update_baseline:
        failing = [verdict for verdict in verdicts if verdict.new]
        _write_baseline(baseline, baseline_text(failing))
        print(f"tabmate: Wrote {baseline}. Problems accepted: {len(failing)}.", file=sys.stderr)
        verdicts = [replace(verdict, new=False) for verdict in verdicts]
    elif baseline != DEFAULT_BASELINE and not baseline.exists():
        print(f"tabmate: There is no {baseline}, so no problem is accepted.", file=sys.stderr)

    problems = [CheckedProblem.judged(verdict) for verdict in verdicts]
    traces = len({span.trace_id for span in spans})
    match output:
        case Format.TEXT:
            result = formats.as_text(problems, traces)
        case Format.JSON:
            result = formats.as_json(problems)
        case Format.MARKDOWN:
            result = formats.as_markdown(problems, traces)
        case Format.SARIF:
            result = formats.as_sarif(problems, baseline)
    typer.echo(result)
    raise typer.Exit(1 if any(problem.new for problem in problems) else 0)


def read_baseline(file: Path) -> set[str]:
    from tabmate.agent_folder.folder import read_json
    from tabmate.analysis.check.baseline import accepted_ids

    try:
        return accepted_ids(read_json(file)) if file.exists() else set()
    except ValidationError as error:
        raise SetupError(f"{file} is not a baseline that this release can read: {describe(error.errors())}") from None


def _write_baseline(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"{file} cannot be written: {error.strerror}.") from None


def _gather(files: list[Path], command: list[str], *, keep_stdout_free: bool) -> "list[Span]":
    """Every failure here is a `SetupError`, since exit code 1 means a new problem."""
    if not files and not command:
        raise SetupError("Give trace files, or a command as in: tabmate check -- pytest")
    if not command and not files[0].exists() and shutil.which(files[0]):
        raise SetupError(f"{files[0]} is a command, so put -- before it.")
    spans = [span for file in files for span in _read(file)]
    return spans + _run(command, keep_stdout_free) if command else spans


def _read(file: Path) -> "list[Span]":
    from tabmate.analysis.formats import read
    from tabmate_cli.trace_files import read_file

    try:
        return read(read_file(file)).spans
    except TabmateError as error:
        raise SetupError(f"{file}: {error.message.removeprefix(f'{file}: ')}") from None


def _run(command: list[str], keep_stdout_free: bool) -> "list[Span]":
    from tabmate_cli.check.receiver import record

    requests = record(command, output=sys.stderr.fileno() if keep_stdout_free else None).requests()
    if not any(span.kind in ("client", "producer") for span in requests):
        print(f"tabmate: {_NO_CALLS}", file=sys.stderr)
    return requests
