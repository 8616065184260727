"""From an action, and the server's traces of its requests, to one report."""

from collections.abc import Mapping
from pkgutil import resolve_name

from tabmate.analysis import detectors
from tabmate.analysis.formats.page_report import Action
from tabmate.analysis.kinds import KINDS
from tabmate.analysis.page import names
from tabmate.analysis.page.case import PageCase, PageDetector, PageFault
from tabmate.analysis.page.timeline import BROWSER, Timeline
from tabmate.analysis.page.work import work_of
from tabmate.analysis.report import Finding, Remedy, ServedRequest, TraceReport, TraceSummary
from tabmate.analysis.reporting import MAX_FINDINGS, report
from tabmate.analysis.spans import Span, digest
from tabmate.analysis.thresholds import Thresholds
from tabmate.analysis.trace import Trace
from tabmate_probe.masking.text import mask_name

_NAMES = [kind.page_detector for kind in KINDS.values() if kind.page_detector]
_DETECTORS: list[PageDetector] = [resolve_name(f"{detectors.__name__}.{name}") for name in _NAMES]


def served_traces(action: Action) -> list[str]:
    """The ids of the server's traces that its requests name."""
    return list(dict.fromkeys(served.trace for served in action.served))


def report_action(
    service: str, action: Action, thresholds: Thresholds, served: Mapping[str, TraceSummary] = {}
) -> TraceReport:
    """`served` is by trace id. The findings are the page's alone, and the same whichever of those are at hand."""
    service, action = mask_name(service) or BROWSER, names.without_own_origin(action)
    shown, route = names.summary_of(action), names.page_route(action)
    timeline = Timeline(action, names.name_of(shown, has_paint=bool(action.paint)), served)
    trace = Trace(timeline.spans)
    joined = report(trace, [])
    trace.release()
    rows = {(row.service, row.id): position for position, row in enumerate(joined.spans)}

    def rows_of(spans: list[Span]) -> list[int]:
        return sorted({rows[span.service, span.id] for span in spans if (span.service, span.id) in rows})

    findings, sources = [], {}
    for fault in _detect(PageCase(action, route, thresholds)):
        finding = _finding(fault, action, service, rows_of([timeline.span_of(part) for part in fault.parts]))
        findings.append(finding)
        sources[finding.problem] = tuple(dict.fromkeys(fault.sources))
    findings.sort(key=lambda finding: (finding.rank, -finding.saving_ms))

    for one, spans in timeline.grafts:
        moved = [
            finding.model_copy(update={"spans": rows_of([spans[at] for at in finding.spans if at < len(spans)])})
            for finding in one.findings
        ]
        row = next(iter(rows_of(spans[:1])), None)
        request = ServedRequest(
            trace_id=one.trace_id, name=one.name, route=one.route, service=one.service, span=row, findings=moved
        )
        joined.served.append(request)

    joined.service, joined.route, joined.action = service, route, shown
    joined.findings = findings[:MAX_FINDINGS]
    joined.work = work_of(action, shown, route, sources, [one for one, _ in timeline.grafts])
    joined.caveats = []  # the server's traces have their own, and a page always leaves something running
    return joined


def _detect(case: PageCase) -> list[PageFault]:
    if any(request.kind == "document" and request.status >= 500 for request in case.action.requests):
        return []  # this is the framework's error page
    for detector in _DETECTORS:
        case.earlier.extend(list(detector(case)))
    return case.earlier


def _finding(fault: PageFault, action: Action, service: str, rows: list[int]) -> Finding:
    kind, frame = KINDS[fault.kind], fault.frame
    code = names.code_of(frame, action) if frame else None
    place = code.model_dump() if code else {}
    return Finding(
        kind=fault.kind,
        subject=fault.subject,
        subject_is_query=False,
        service=service,
        count=len(fault.parts),
        total_ms=round(fault.total_ms, 3),
        saving_ms=round(fault.saving_ms, 3),
        detail=fault.detail + names.about_the_line(frame),
        advice=fault.advice or kind.advice,
        spans=rows,
        code=code,
        remedy=Remedy(subject=fault.subject, change=fault.change, **place) if fault.change else None,
        # No route is part of it, since one script serves many pages.
        problem=digest(
            "\n".join((fault.kind, service, BROWSER, fault.cause, names.lasting_place(frame) if frame else ""))
        ),
        unhandled=fault.unhandled,
        gate=fault.gate or kind.gate,
        loop=fault.loop,
    )
