"""From an action and the stored reports of its requests to what is recorded. Plain functions."""

import hashlib
import zlib
from collections.abc import Sequence

from tabmate.analysis.formats.page_report import Action
from tabmate.analysis.page.reporting import report_action
from tabmate.analysis.page.work import worst_status
from tabmate.analysis.report import TraceReport
from tabmate.analysis.thresholds import Thresholds
from tabmate.stores.traces.entries import AnalysedTrace, TraceEntry, pack_report


def trace_id_of(action: Action) -> str:
    """Lists show a trace's id, and whoever knows the action's own can claim it."""
    return hashlib.blake2b(action.id.encode(), digest_size=16).hexdigest()


def pack_action(service: str, action: Action, thresholds: Thresholds, packed: Sequence[bytes]) -> AnalysedTrace:
    """`packed` are reports of the traces that it names. Like a claim, it must know the server's span to get one."""
    named = {(served.trace, served.span) for served in action.served}
    reports = (TraceReport.model_validate_json(zlib.decompress(one)) for one in packed)
    served = {one.trace_id: one for one in reports if any((one.trace_id, row.id) in named for row in one.spans)}
    joined = report_action(service, action.model_copy(update={"id": trace_id_of(action)}), thresholds, served)
    summary, report = pack_report(joined)
    entry = TraceEntry.of(summary, summary.trace_id, "export", joined.action.page if joined.action else "")
    entry.served_status = worst_status(action)
    return AnalysedTrace(entry, summary, None, report if _is_worth_listing(action, joined) else b"")


def _is_worth_listing(action: Action, joined: TraceReport) -> bool:
    """A healthy click that asked nothing of a server is only counted, and so is a healthy poll."""
    has_findings = bool(joined.findings) or any(request.findings for request in joined.served)
    return has_findings or (bool(action.requests) and action.kind != "background")
