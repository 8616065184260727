"""`tabmate compare`: what got slower between two recordings, with no server and no model."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from tabmate.errors import BadInput

_RECORDING = "A file of traces, a folder of such files, or - for standard input."


def compare(
    before: Annotated[Path, typer.Argument(help=f"The earlier recording. {_RECORDING}")],
    after: Annotated[Path, typer.Argument(help="The later recording.")],
    json: Annotated[bool, typer.Option("--json", help="Print the whole comparison as JSON.")] = False,
) -> None:
    """Say what got slower and where, and which problems came and went."""
    from tabmate.analysis.compare.comparison import compare_spans
    from tabmate.analysis.examining import collector_paused
    from tabmate_cli.compare.output import as_json, print_comparison
    from tabmate_cli.compare.recordings import read_recording
    from tabmate_cli.trace_files import folder_thresholds

    if str(before) == str(after) == "-":
        raise BadInput("Only one of the two recordings can come from standard input.")
    thresholds = folder_thresholds()
    with collector_paused():
        comparison = compare_spans(read_recording(before), read_recording(after), thresholds)
        gc.freeze()  # or the interpreter would walk through all of it once more as it ends
    if json:
        typer.echo(as_json(comparison))
    else:
        print_comparison(comparison)
