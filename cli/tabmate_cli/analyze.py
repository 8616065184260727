"""`tabmate analyze`: the trace report, with no server and no model."""

import gc
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from pydantic_core import to_json

from tabmate.analysis.report import Format, Report, TraceReport
from tabmate.errors import BadInput


def analyze(
    file: Annotated[Path, typer.Argument(help="An OTLP, Jaeger, Zipkin or HAR file, or - for standard input.")],
    json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
) -> None:
    """Say why the requests in a trace file were slow."""
    from tabmate.analysis import examining
    from tabmate_cli.trace_files import folder_thresholds, read_file

    thresholds = folder_thresholds()
    data = read_file(file)
    # Only the reports that are being printed are built, so a file of many traces needs little more memory than one.
    with examining.collector_paused():
        try:
            reports = examining.analyze_lazily(data, thresholds)
        except BadInput as error:
            raise BadInput(f"{file}: {error.message}") from None
        del data
        if json:
            _print_json(reports.format, reports.traces)
        else:
            from tabmate_cli.trace_view import print_reports

            print_reports(reports.traces, reports.count)
        gc.freeze()  # or the interpreter would walk through all of it once more as it ends


def _print_json(file_format: Format, reports: Iterator[TraceReport]) -> None:
    """A `Report`, one trace at a time."""
    opening, closing = Report(format=file_format, traces=[]).model_dump_json(indent=2).encode().split(b"[]")
    write = sys.stdout.buffer.write
    write(opening + b"[")
    for position, trace in enumerate(reports):
        write(b",\n    " if position else b"\n    ")
        write(to_json(trace, indent=2).replace(b"\n", b"\n    "))
    write(b"\n  ]" + closing + b"\n")
