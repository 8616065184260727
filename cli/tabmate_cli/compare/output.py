"""A comparison as JSON, or for the terminal. There, text from a trace is wrapped in `Text`, so it is never markup."""

from collections.abc import Iterator

from pydantic_core import to_json
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from tabmate.analysis.compare.comparison import ChangedProblem, Comparison, Figures, RouteChange
from tabmate.analysis.compare.suspects import Suspect
from tabmate.analysis.wording import counted, duration, line, query
from tabmate.problems.items import CheckedProblem

_SERVICES, _OPERATIONS, _ROUTES, _PROBLEMS = 5, 3, 20, 10
_FEW_REQUESTS = 5


def as_json(comparison: Comparison) -> str:
    def listed(changes: list[ChangedProblem], new: bool) -> list[dict[str, object]]:
        return [
            dict(CheckedProblem.judged(one), new=new, route_in_both=in_both, other_work=other_work)
            for one, in_both, other_work in changes
        ]

    problems = {"gone": listed(comparison.gone, False), "new": listed(comparison.new, True)}
    return to_json(comparison._asdict() | problems, indent=2).decode()


def print_comparison(comparison: Comparison) -> None:
    console = Console(highlight=False)
    parts = [
        *_other_work(comparison.routes),
        *(_suspects(comparison.suspects) if comparison.suspects else [_no_suspect(comparison.routes)]),
        _routes(comparison.routes[:_ROUTES]),
        *_more(len(comparison.routes) - _ROUTES, "route"),
        *_problems("New problems", comparison.new, "its route did not run before"),
        *_problems("Problems that are gone", comparison.gone, "its route did not run again"),
    ]
    if not comparison.new and not comparison.gone:
        parts.append(Text("\nNo problem came or went."))
    for part in parts:
        console.print(part)


def _other_work(routes: list[RouteChange]) -> Iterator[RenderableType]:
    differing = [route for route in routes if route.other_work]
    if differing:
        yield Text("These routes did not do the same work in both, so their times are not like for like", "bold yellow")
        yield from (
            Text(f"  - {line(one.route, 100)}: {line(one.other_work or '', 300)}") for one in differing[:_ROUTES]
        )
        yield from _more(len(differing) - _ROUTES, "route")
        yield Text()


def _no_suspect(routes: list[RouteChange]) -> Text:
    counts = [min(route.before.count, route.after.count) for route in routes if route.before and route.after]
    if not counts:
        return Text("The recordings have no route in common. Make the same requests of the same services in both.")
    if all(route.other_work for route in routes if route.before and route.after):
        return Text("No suspect, but no route did the same work in both.")
    if max(counts) < _FEW_REQUESTS:
        return Text(f"No suspect. With under {_FEW_REQUESTS} requests to each route, only a large change would show.")
    return Text("No suspect: nothing got slower by more than chance would explain.", "green")


def _suspects(suspects: list[Suspect]) -> Iterator[RenderableType]:
    yield Text("What got slower, the likeliest cause first", "bold")
    services = list(dict.fromkeys(suspect.service for suspect in suspects))
    for rank, service in enumerate(services[:_SERVICES], 1):
        own = [suspect for suspect in suspects if suspect.service == service]
        yield Text.assemble(f"{rank:>2}. ", (service, "bold yellow"))
        for suspect in own[:_OPERATIONS]:
            title = Text.assemble((f"+{duration(suspect.added_ms)}", "bold"), "  ")
            title.append(query(suspect.operation, 200), "cyan")
            yield _indented(title, Text(_explanation(suspect)), Text(f"At {suspect.code}" if suspect.code else ""))
        yield from _more(len(own) - _OPERATIONS, "operation")
    yield from _more(len(services) - _SERVICES, "service")


def _explanation(suspect: Suspect) -> str:
    times = f"From {duration(suspect.before_ms)} to {duration(suspect.after_ms)} a request"
    sentences = [f"{times}, in {counted(suspect.requests, 'request')}."]
    if not suspect.calls_before:
        sentences.append(f"It is new, and runs {_times(suspect.calls_after)} in each.")
    elif suspect.calls_after >= 1.5 * suspect.calls_before:
        sentences.append(f"It runs {_times(suspect.calls_after)} in each, and ran {_times(suspect.calls_before)}.")
    elif suspect.gap and suspect.gap.caller == suspect.service:
        sentences.append(f"Lost on the way to {suspect.gap.callee}, as to others: check its CPU and network.")
    elif suspect.gap:
        sentences.append(f"Lost on the way from {suspect.gap.caller}: in the network, or waiting to be served.")
    return " ".join(sentences)


def _times(calls: float) -> str:
    return "once" if calls == 1 else f"{calls:g} times"


def _routes(routes: list[RouteChange]) -> Table:
    table = Table(
        Column("Route", overflow="fold"),
        *(Column(header, justify="right", no_wrap=True) for header in ("Requests", "Errors", "Median ms", "p95 ms")),
        title=Text("\nRoutes, before → after", "bold"),
        title_justify="left",
        header_style="dim",
        box=None,
        pad_edge=False,
    )
    for route in routes:
        changes = (f"{one} → {other}" for one, other in zip(_cells(route.before), _cells(route.after), strict=True))
        table.add_row(Text.assemble(line(route.route, 100), (f"  {route.service}", "dim")), *changes)
    return table


def _cells(figures: Figures | None) -> list[str]:
    if figures is None:
        return ["0", "-", "-", "-"]
    times = [f"{ms:,.0f}" if ms >= 10 else f"{ms:.1f}" for ms in (figures.p50_ms, figures.p95_ms)]
    return [f"{figures.count:,}", f"{figures.errors:,}", *times]


def _problems(title: str, problems: list[ChangedProblem], if_not_in_both: str) -> Iterator[RenderableType]:
    if problems:
        yield Text(f"\n{title}", "bold")
    for verdict, route_in_both, other_work in problems[:_PROBLEMS]:
        problem = CheckedProblem.judged(verdict)
        caveat = "" if route_in_both else f", but {if_not_in_both}"
        caveat = f", but the work was not the same. {line(other_work, 300)}" if other_work else caveat
        yield Text(f"  - {problem.title} in {line(problem.route, 100)}: {counted(problem.count, 'request')}{caveat}")
        subject = "" if problem.subject == problem.route else query(problem.subject, 200)
        place = f"At {problem.code}" if problem.code else ""
        yield _indented(Text(subject, "cyan"), Text(problem.detail), Text(place), Text(str(problem.remedy or "")))
    yield from _more(len(problems) - _PROBLEMS, "problem")


def _indented(*lines: Text) -> Padding:
    return Padding(Text("\n").join(filter(None, lines)), (0, 0, 0, 4), expand=False)


def _more(count: int, noun: str) -> Iterator[Text]:
    if count > 0:
        yield Text(f"    {counted(count, f'more {noun}')} in --json", "dim")
