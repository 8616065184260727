"""`tabmate analyze`: the trace report, with no server and no model."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tabmate.errors import BadInput


def analyze(
    file: Annotated[Path, typer.Argument(help="An OTLP, Jaeger, Zipkin or HAR file, or - for standard input.")],
    json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
) -> None:
    """Say why the requests in a trace file were slow."""
    from tabmate_cli.trace_files import folder_thresholds, read_file
    from tabmate_interactions import analysis

    thresholds = folder_thresholds()
    data = read_file(file)
    try:
        report = analysis.analyze(data, thresholds)
    except BadInput as error:
        raise BadInput(f"{file}: {error.message}") from None
    if json:
        sys.stdout.buffer.write(report.model_dump_json(indent=2).encode() + b"\n")
    else:
        from tabmate_cli.trace_view import print_report

        print_report(report)
