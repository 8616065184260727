"""`tabmate analyze`: the trace report, with no server and no model."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tabmate.errors import BadInput
from tabmate.stores.traces.limits import MAX_BYTES


def analyze(
    file: Annotated[Path, typer.Argument(help="An OTLP, Jaeger, Zipkin or HAR file, or - for standard input.")],
    json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
) -> None:
    """Say why the requests in a trace file were slow."""
    from tabmate_interactions import analysis

    data = _read(file)
    try:
        report = analysis.analyze(data)
    except BadInput as error:
        raise BadInput(f"{file}: {error.message}") from None
    if json:
        sys.stdout.buffer.write(report.model_dump_json(indent=2).encode() + b"\n")
    else:
        from tabmate_cli.trace_view import print_report

        print_report(report)


def _read(file: Path) -> bytes:
    """One byte past the limit is enough to refuse it."""
    if str(file) == "-":
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}.") from None
