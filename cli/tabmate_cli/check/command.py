"""`tabmate check`: fail on a problem that is not in the baseline."""

import gc
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from tabmate.errors import SetupError, TabmateError, describe
from tabmate_cli.check.judging import Judging
from tabmate_cli.terminal import plain

if TYPE_CHECKING:
    from tabmate.analysis.check.baseline import Baseline
    from tabmate.analysis.formats import Recording
    from tabmate.analysis.formats.page_report import PageReport
    from tabmate.analysis.spans import Span

DEFAULT_BASELINE = Path("tabmate-baseline.json")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # nearly all that it makes, from modules to spans, lives to the end
_NO_CALLS = "No query or outgoing call was traced, so no N+1 could show. See the limits in docs/ci.md."


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    SARIF = "sarif"


class FilesThenCommand(Judging):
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
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from tabmate.analysis.check.baseline import Baseline
    from tabmate.analysis.check.verdict import judge
    from tabmate.problems.items import CheckedProblem
    from tabmate_cli.check import output as formats
    from tabmate_cli.trace_files import folder_thresholds

    thresholds = folder_thresholds()
    # An update does not read the file, so that it also settles a merge conflict in it.
    accepted = Baseline.of() if update_baseline else read_baseline(baseline)
    spans, pages, failure, losses = _gather(
        files or [], context.meta["command"], keep_stdout_free=output is not Format.TEXT
    )
    faults = failure + losses
    if not spans and not pages:
        raise SetupError(" ".join(faults))
    verdicts = judge(spans, thresholds, fail_on_timed=timed, pages=pages)
    if update_baseline and faults:
        faults.append(f"{baseline} was not written.")
    elif update_baseline:
        accepted = Baseline.of(verdict for verdict in verdicts if verdict.new)
        _write_baseline(baseline, accepted.text())
        _say(f"Wrote {baseline}. Problems accepted: {len(accepted.problems)}.")
    elif baseline != DEFAULT_BASELINE and not baseline.exists():
        _say(f"There is no {baseline}, so no problem is accepted.")
    elif accepted.version == 1 and any(entry.kind == "n_plus_one" for entry in accepted.problems):
        _say(f"{baseline} is of version 1, which lets its loops grow. Write it again with --update-baseline.")

    problems = [CheckedProblem.judged(verdict) for verdict in accepted.accept(verdicts)]
    result = formats.Result(problems, len({span.trace_id for span in spans}), faults)
    match output:
        case Format.TEXT:
            typer.echo(formats.as_text(result))
        case Format.JSON:
            typer.echo(formats.as_json(result))
        case Format.MARKDOWN:
            typer.echo(formats.as_markdown(result))
        case Format.SARIF:
            typer.echo(formats.as_sarif(result, [baseline, *(files or [])]))
    # A new problem is one whatever else was lost. A command that failed may have caused it.
    has_new = any(problem.new for problem in problems)
    if faults and (failure or update_baseline or not has_new):
        raise SetupError(" ".join(faults))
    for loss in losses:
        _say(loss)
    raise typer.Exit(1 if has_new else 0)


def read_baseline(file: Path) -> "Baseline":
    from tabmate.analysis.check.baseline import Baseline

    if not file.exists():
        return Baseline.of()
    from tabmate.agent_folder.folder import read_json

    try:
        return Baseline.model_validate(read_json(file))
    except ValidationError as error:
        raise SetupError(f"{file} is not a baseline that this release can read: {describe(error.errors())}") from None


def _write_baseline(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"{file} cannot be written: {error.strerror}.") from None


def _gather(
    files: list[Path], command: list[str], *, keep_stdout_free: bool
) -> "tuple[list[Span], list[tuple[PageReport, str]], list[str], list[str]]":
    """The spans and the pages' actions to judge, how the command failed if it did, and how spans were lost."""
    from tabmate.analysis.check.losses import losses, lost_requests
    from tabmate_cli.check.receiver import record

    if not files and not command:
        raise SetupError("Give trace files, or a command as in: tabmate check -- pytest")
    if not command and not files[0].exists() and shutil.which(files[0]):
        raise SetupError(f"{files[0]} is a command, so put -- before it.")
    recordings = [_read(file) for file in files]
    spans = [span for recording in recordings for span in recording.spans]
    lost = list(losses(spans, max((recording.dropped for recording in recordings), default=0)))
    lost += lost_requests(spans, judged=[])
    if not command:
        return spans, [], [], lost
    run = record(command, output=sys.stderr.fileno() if keep_stdout_free else None, sees_pages=True)
    if run.spans and not run.pages and not any(span.kind in ("client", "producer") for span in run.spans):
        _say(_NO_CALLS)
    return spans + run.spans, run.pages, run.failure(), lost + run.losses


def _read(file: Path) -> "Recording":
    from tabmate.analysis.formats import read
    from tabmate_cli.trace_files import read_file

    try:
        return read(read_file(file)).apart_from_others(str(file))
    except TabmateError as error:
        raise SetupError(f"{file}: {error.message.removeprefix(f'{file}: ')}") from None


def _say(sentence: str) -> None:
    print(f"tabmate: {plain(sentence)}", file=sys.stderr)
