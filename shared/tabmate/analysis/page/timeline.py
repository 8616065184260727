"""An action's parts as spans, with the rows of the server's traces beneath its requests.

Click "Save" on /orders   ██████████████████
  Script                  ████
  POST /api/orders            ██████████████
    POST /api/orders           ████████████     the server's, moved to the browser's clock
      INSERT orders              ███
"""

from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from tabmate.analysis.call_sites import CallSite, SampledFunction
from tabmate.analysis.formats.page_report import Action, Broken, Frame, Freeze, Paint, Request, Shift, Uncaught
from tabmate.analysis.page import names
from tabmate.analysis.report import Code, SpanRow, TraceReport, TraceSummary
from tabmate.analysis.spans import MILLISECOND, Raised, Span, describe, digest
from tabmate_probe.masking.addresses import mask_url
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.text import mask_name

BROWSER = "browser"  # the service of the page's own spans
_MOST_GRAFTED = 20_000

Part = Request | Freeze | Uncaught | Broken | Paint | Shift


def nanoseconds(ms: float) -> int:
    return round(ms * MILLISECOND)


def paint_ms(paint: Paint) -> float:
    return paint.first_byte + paint.load_delay + paint.load + paint.render_delay


def address_of(request: Request) -> str:
    return mask_url(request.address, unquote(request.served.route) if request.served else "")


def raised_by(error: Uncaught, action: Action) -> Raised:
    kind = mask_name(error.type)
    message = error.message.removeprefix("Uncaught ").removeprefix(f"{error.type}:")
    sites = (names.site_of(frame, action) for frame in error.stack)
    stack = "\n".join(f"at {site.function or '<anonymous>'} ({site.file}:{site.line})" for site in sites)
    return Raised(kind, mask_message(message, kind), stack, _first_site(error.stack, action))


class Timeline:
    def __init__(self, action: Action, name: str, served: Mapping[str, TraceSummary]) -> None:
        self._action = action
        self._origin = nanoseconds(action.start)
        self.spans: list[Span] = []
        self.grafts: list[tuple[TraceSummary, list[Span]]] = []  # with a span for each of its rows
        self._of_part: dict[int, Span] = {}  # by identity, since two parts may be equal
        root = Span(trace_id=action.id, id=digest(action.id), name=name, service=BROWSER, start=self._origin)
        self.spans.append(root)
        for part in _parts(action):
            self._add(part, root)
        # A poll or a stream that the page left running is no part of what the user waited for.
        waited = [span for span in self.spans[1:] if not span.follows]
        ends = ((span.start or 0) + (span.duration or 0) - self._origin for span in waited)
        root.duration = max(nanoseconds(action.duration), *ends, 1)

        left, start = dict(served), self._origin
        for redirect in action.redirects:  # their times are not known, so each follows the last
            if trace := left.pop(redirect.trace, None):
                span = Span(root.trace_id, digest(redirect.span), root.id, "Redirect", BROWSER, "client", start)
                span.duration = nanoseconds(trace.request_ms)
                start += span.duration
                self.spans.append(span)
                self._graft(trace, span)
        for request in action.requests:
            if request.served and request.served.trace in left:
                self._graft(left.pop(request.served.trace), self.span_of(request))

    def span_of(self, part: Part) -> Span:
        return self._of_part[id(part)]

    def _add(self, part: Part, root: Span) -> None:
        span = _described(part, self._action)
        span.trace_id, span.id, span.parent_id = root.trace_id, digest(f"{root.id} {len(self.spans)}"), root.id
        span.service = BROWSER
        span.start = self._origin + nanoseconds(paint_ms(part) if isinstance(part, Paint) else part.start)
        span.duration = nanoseconds(part.duration) if isinstance(part, Request | Freeze) else 0
        self.spans.append(span)
        self._of_part[id(part)] = span

    def _graft(self, trace: TraceSummary, request: Span) -> None:
        """The two clocks differ, so the server's time is put in the middle of the request's."""
        rows = trace.spans if isinstance(trace, TraceReport) else []
        if len(self.spans) + len(rows) > _MOST_GRAFTED:
            rows = []
        spans = [_span_of_row(row) for row in rows] or [
            Span(name=trace.name, service=trace.service, kind="server", duration=nanoseconds(trace.request_ms))
        ]
        room = (request.duration or 0) - (spans[0].duration or 0)
        shift = (request.start or 0) + max(room, 0) // 2 - (spans[0].start or 0)
        for position, span in enumerate(spans):
            parent = rows[position].parent if rows else None
            span.trace_id, span.id = request.trace_id, span.id or digest(request.id)
            span.parent_id = request.id if parent is None else spans[parent].id
            span.start = (span.start or 0) + shift
        self.spans += spans
        self.grafts.append((trace, spans))


def _parts(action: Action) -> Iterator[Part]:
    for parts in (action.requests, action.freezes, action.errors, action.broken):
        yield from parts
    if action.paint:
        yield action.paint
    if action.shift:
        yield action.shift


def _described(part: Part, action: Action) -> Span:
    match part:
        case Request():
            return _request(part, action)
        case Freeze():
            own = tuple(SampledFunction(names.site_of(one.frame, action), one.duration) for one in part.sampled)
            return Span(name="Script", own_time=own, code=names.site_of(part.entered, action) if part.entered else None)
        case Uncaught():
            raised = raised_by(part, action)
            name = "Unhandled rejection" if part.is_rejection else "Uncaught error"
            return Span(name=name, raised=raised, error=describe(raised))
        case Broken():
            error = f"HTTP {part.status}" if part.status >= 400 else "It did not load"
            return Span(name=f"{names.label(part.element)} {mask_url(part.address)}", error=error)
        case Paint():
            return Span(name=f"Largest paint: {names.label(part.element)}")
        case Shift():
            return Span(name=f"Layout shift of {part.score:.2f}: {names.label(part.element)}")


def _request(request: Request, action: Action) -> Span:
    address = address_of(request)
    span = Span(name=f"{request.method} {address}", kind="client", status=request.status)
    span.attributes = {"method": request.method, "url": address}
    if request.status:
        span.attributes["status"] = str(request.status)
    if request.outcome == "failed" or request.status >= 500:
        span.error = f"HTTP {request.status}" if request.status else "No response"
    span.follows = request.is_prefetch or request.outcome == "pending"
    span.code = _first_site(stack_of(request, action), action)
    return span


def stack_of(request: Request, action: Action) -> list[Frame]:
    return [] if request.stack is None or request.stack >= len(action.stacks) else action.stacks[request.stack]


def _first_site(stack: list[Frame], action: Action) -> CallSite | None:
    return next((names.site_of(frame, action) for frame in names.own_frames(stack)), None)


def _span_of_row(row: SpanRow) -> Span:
    status = row.attributes.get("status", "")
    return Span(
        id=row.id,
        name=row.name,
        service=row.service,
        kind=row.kind,
        start=nanoseconds(row.start_ms),
        duration=nanoseconds(row.duration_ms),
        error=row.error,
        raised=Raised(stack=row.stack) if row.stack else None,
        statement=row.statement or "",
        attributes=row.attributes,
        status=int(status) if len(status) == 3 and status.isascii() and status.isdecimal() else 0,
        code=_site(row.code) if row.code else None,
        own_time=tuple(SampledFunction(_site(one.code), one.ms) for one in row.own_time),
        scope=row.aside or "",  # so that two records of one query are again taken for one
    )


def _site(code: Code) -> CallSite:
    return CallSite(code.file, code.line, code.function)
