"""The arguments of `tabmate fix`, and its steps."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from tabmate.errors import SetupError
from tabmate_cli.check.command import DEFAULT_BASELINE, read_baseline

_NOTICE = (
    "The command will run several times, and whatever it does outside, such as sending mail or writing to a database, "
    "will happen each time."
)


def fix(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The command that runs the tests.")],
    apply: Annotated[bool, typer.Option("--apply", help="Write the proved changes to the files.")] = False,
    baseline: Annotated[Path, typer.Option(help="The problems that are accepted, and left alone.")] = DEFAULT_BASELINE,
) -> None:
    """Print a patch that the tests prove. Exits with 0 if no new problem is left, 1 if one is, and 2 if unsure."""
    from tabmate.analysis.check.verdict import judge
    from tabmate.analysis.fix.changes import Workspace
    from tabmate.analysis.fix.needs import needs_of
    from tabmate.analysis.fix.proving import Prover
    from tabmate_cli.fix import evidence
    from tabmate_cli.fix.files import Files, unified_diff
    from tabmate_cli.fix.runs import Runs
    from tabmate_cli.trace_files import folder_thresholds

    thresholds, accepted = folder_thresholds(), read_baseline(baseline)
    print(f"tabmate: {_NOTICE}", file=sys.stderr)
    for stop in (signal.SIGTERM, signal.SIGHUP):  # as for Ctrl-C, so that no run's folder is left behind
        signal.signal(stop, signal.default_int_handler)
    files = Files(Path.cwd())
    runs, workspace = Runs(command, files), Workspace(files.read)

    first = runs.first()
    verdicts = accepted.accept(judge(first.spans, thresholds, fail_on_timed=False))
    needs = needs_of(first, {verdict.id for verdict in verdicts if verdict.new}, thresholds, workspace)
    prover = Prover(needs, first, workspace, runs.run)
    last = prover.prove()
    if last is not first:
        # Unless the patch is written, the lines that the user has are those of the first run.
        # But what is left of a loop that was mended in part must not be given the remedy that was just proved.
        mended = {problem for need in needs if need.changes for problem in need.problems}
        as_they_lie = {} if apply else {verdict.id: verdict for verdict in verdicts if verdict.id not in mended}
        left = accepted.accept(judge(last.spans, thresholds, fail_on_timed=False))
        verdicts = [as_they_lie.get(verdict.id, verdict) for verdict in left if verdict.new]

    patched = workspace.patched(prover.changes)
    if changed := [file for file in patched if not files.is_as_read(file)]:
        raise SetupError(f"{changed[0]} was changed meanwhile, so the proof no longer holds for it. Run this again.")
    sys.stdout.buffer.write(b"".join(unified_diff(file, workspace.originals[file], patched[file]) for file in patched))
    sys.stdout.flush()
    if apply:
        files.write(patched)
    print(evidence.report(needs, first, last, verdicts, applied=apply), file=sys.stderr)
    raise typer.Exit(1 if any(verdict.new for verdict in verdicts) else 0)
