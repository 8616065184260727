"""A trace report for the terminal. All text from a trace is wrapped in `Text`, so that none of it is read as markup."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from tabmate.analysis.report import SpanRow, TraceReport
from tabmate.analysis.wording import counted, duration, figure

_TRACES = 3
_OTHER_TRACES = 20
_FINDINGS = 8
_TABLE_ROWS = 5
_WATERFALL_ROWS = 40
_FOLD_FROM = 4
_MAX_INDENT = 8


def print_reports(traces: Iterator[TraceReport], count: int) -> None:
    """The first few in full, and a line for each of the next. The rest of the `count` are never asked for."""
    console = Console(highlight=False)
    for trace in islice(traces, _TRACES):
        for part in _trace(trace, console.width):
            console.print(part)
        console.print()
    if count > _TRACES:
        table = _table(f"{count - _TRACES:,} more, all of them in --json", "ms", "Spans", text=("Request", "Findings"))
        for trace in islice(traces, _OTHER_TRACES):
            kinds = ", ".join(dict.fromkeys(finding.kind for finding in trace.findings))
            table.add_row(figure(trace.duration_ms), f"{trace.span_count:,}", Text(trace.name), kinds)
        console.print(table)


def _trace(trace: TraceReport, width: int) -> Iterator[RenderableType]:
    facts = [duration(trace.request_ms), counted(trace.span_count, "span"), counted(trace.error_count, "error")]
    yield Text.assemble((trace.name, "bold"), "  ", ", ".join(facts), (f"  trace {trace.trace_id}", "dim"))
    yield Text("\nFindings", "bold") if trace.findings else Text("\nNo findings.", "green")
    for rank, finding in enumerate(trace.findings[:_FINDINGS], 1):
        subject = Text(finding.subject, "cyan")
        subject.truncate(3 * width, overflow="ellipsis")
        kind = Text(finding.kind, "bold red" if finding.is_failure else "bold yellow")
        yield Text.assemble(f"{rank:>2}. ", kind, "  ", subject)
        place = f"At {finding.code}\n" if finding.code else ""
        change = f"{finding.change}\n" if finding.change else ""
        lines = Text.assemble(finding.detail, "\n", (place + change, "bold"), (finding.advice, "dim"))
        lines.append(f"\nIts plan:\n{finding.plan}" if finding.plan else "")
        yield Padding(lines, (0, 0, 0, 4), expand=False)
    if len(trace.findings) > _FINDINGS:
        yield Text(f"    {len(trace.findings) - _FINDINGS} more in --json", "dim")
    for caveat in trace.caveats:
        yield Text.assemble(("Caveat: ", "magenta"), caveat)

    yield _waterfall(trace, width)
    spans = _table("Slowest spans", "Self ms", text=("Span", "Service"))
    for span in trace.slowest_spans[:_TABLE_ROWS]:
        spans.add_row(figure(span.self_ms), Text(span.name), Text(span.service))
    yield spans
    if trace.statements:
        queries = _table("Slowest queries", "Total ms", "Runs", text=("Statement",))
        for query in trace.statements[:_TABLE_ROWS]:
            queries.add_row(figure(query.total_ms), f"{query.count:,}", Text(query.statement))
        yield queries


@dataclass
class _Line:
    """One span, or a run of like siblings folded together."""

    spans: list[SpanRow]
    findings: set[int]

    @property
    def ms(self) -> float:
        return sum(span.duration_ms for span in self.spans)


def _waterfall(trace: TraceReport, width: int) -> Table:
    lines = _lines(trace)
    shown = {id(line) for line in nlargest(_WATERFALL_ROWS, lines, key=lambda line: (bool(line.findings), line.ms))}
    extent = max(span.start_ms + span.duration_ms for span in trace.spans) or 1
    cells = max(10, width * 2 // 5)
    table = Table(
        Column("Span", no_wrap=True, ratio=1),
        Column("ms", justify="right", no_wrap=True),
        Column("█ critical path  ░ the rest", no_wrap=True, width=cells),
        Column("", no_wrap=True),
        title=Text("\nWaterfall", "bold"),
        caption=f"The {len(shown)} longest of {len(lines):,} rows" if len(shown) < len(lines) else None,
        title_justify="left",
        caption_justify="left",
        header_style="dim",
        box=None,
        pad_edge=False,
        expand=True,
    )
    for line in lines:
        if id(line) in shown:
            first = line.spans[0]
            name = Text("  " * min(first.depth, _MAX_INDENT))
            name.append(f"{len(line.spans):,}× " if len(line.spans) > 1 else "", "bold")
            name.append(first.name, "red" if any(span.error is not None for span in line.spans) else "")
            name.append(f"  {first.service}", "dim")
            marks = Text(",".join(map(str, sorted(line.findings)[:3])), "bold yellow")
            table.add_row(name, figure(line.ms), _bar(line.spans, cells / extent, cells), marks)
    return table


def _lines(trace: TraceReport) -> list[_Line]:
    marks: dict[int, set[int]] = {}
    for rank, finding in enumerate(trace.findings[:_FINDINGS], 1):
        for position in finding.spans:
            marks.setdefault(position, set()).add(rank)

    # The children of folded siblings fold with them, since they then have the same line for a parent.
    siblings = Counter((span.parent, span.name, span.statement) for span in trace.spans if span.aside != "copy")
    lines: dict[object, _Line] = {}
    line_of: dict[int | None, _Line] = {}
    folded: set[int | None] = set()
    for position, span in enumerate(trace.spans):
        if span.aside == "copy" and span.parent is not None:
            line_of[position] = line_of[span.parent]
            continue
        key: object = position
        if span.parent in folded or siblings[span.parent, span.name, span.statement] >= _FOLD_FROM:
            folded.add(position)
            key = id(line_of.get(span.parent)), span.name, span.statement
        line = line_of[position] = lines.setdefault(key, _Line([], set()))
        line.spans.append(span)
        line.findings |= marks.get(position, set())
    return list(lines.values())


def _bar(spans: list[SpanRow], scale: float, cells: int) -> Text:
    def cells_of(start: float, end: float) -> range:
        first = min(round(start * scale), cells - 1)
        return range(first, min(max(round(end * scale), first + 1), cells))

    bar = [" "] * cells
    for span in spans:
        for cell in cells_of(span.start_ms, span.start_ms + span.duration_ms):
            bar[cell] = "░"
    for span in spans:
        for start, end in span.critical:
            # A sliver between two calls would fill a whole cell, and make their parent look busy throughout.
            if (end - start) * scale >= 0.5 or end - start >= span.duration_ms / 2:
                for cell in cells_of(start, end):
                    bar[cell] = "█"
    return Text("".join(bar), "blue")


def _table(title: str, *figures: str, text: tuple[str, ...]) -> Table:
    return Table(
        *(Column(header, justify="right", no_wrap=True, min_width=8) for header in figures),
        *(Column(header, no_wrap=True, ratio=1 if position else 2) for position, header in enumerate(text)),
        title=Text(f"\n{title}", "bold"),
        title_justify="left",
        header_style="dim",
        box=None,
        pad_edge=False,
        expand=True,
    )
