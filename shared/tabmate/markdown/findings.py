"""What the sidebar says, unasked, about traces that have just come in."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote

from tabmate.markdown.formatting import block, counted, duration, paragraphs, text
from tabmate.stores.traces.report import Finding, FindingKind, TraceSummary
from tabmate.stores.traces.store import StoredTrace

TITLES: Mapping[FindingKind, str] = {
    "n_plus_one": "N+1",
    "duplicate_call": "Duplicate call",
    "slow_query": "Slow query",
    "serial_calls": "Serial calls",
    "bottleneck": "Bottleneck",
    "error": "Error",
    "regression": "Slower than before",
    "slow_response": "Slow response",
    "large_payload": "Large payload",
    "uncompressed": "Not compressed",
    "redirect_chain": "Redirect chain",
    "pool_wait": "Waiting for a connection",
    "connection_churn": "Too many new connections",
    "retries": "Retries",
    "timeout": "Timeout",
    "queue_wait": "Waiting in a queue",
}
_FINDINGS_TOLD = 3


def summary(traces: Sequence[StoredTrace], base_url: str) -> str:
    """The top three findings of these traces, each under its request. Empty when there are none."""
    ranked = sorted(
        ((trace, finding) for trace in traces for finding in trace.summary.findings),
        key=lambda pair: -pair[1].saving_ms,
    )
    # Twenty requests to one route have one N+1 between them.
    distinct: dict[tuple[str, str, str], tuple[StoredTrace, Finding]] = {}
    for trace, finding in ranked:
        distinct.setdefault((trace.summary.name, finding.kind, finding.subject), (trace, finding))
    top = list(distinct.values())[:_FINDINGS_TOLD]
    requests = {trace.token: trace for trace, _ in top}.values()
    return paragraphs(
        *(_request(trace, [finding for its, finding in top if its is trace], base_url) for trace in requests)
    )


def headline(trace: TraceSummary) -> str:
    return f"**{text(trace.name, 80) or '(unnamed)'} took {duration(trace.request_ms)}.**"


def explained(finding: Finding, trace: TraceSummary) -> str:
    """What was found, what it is about, and what to do."""
    subject = block(finding.subject, "sql" if finding.subject_is_query else "text")
    place = f"At {text(str(finding.code))}" if finding.code else ""
    return paragraphs(_lead(finding, trace), "" if finding.subject == trace.name else subject, place, finding.advice)


def waterfall_link(trace: StoredTrace, base_url: str, span: int | None = None) -> str:
    address = quote(f"{base_url.rstrip('/')}/waterfalls/{trace.token}", safe=":/[]%")
    return f"[Open the waterfall →]({address}{'' if span is None else f'#span-{span}'})"


def _request(trace: StoredTrace, findings: Sequence[Finding], base_url: str) -> str:
    first, *others = (explained(finding, trace.summary) for finding in findings)
    untold = len(trace.summary.findings) - len(findings)
    return paragraphs(
        f"{headline(trace.summary)} {first}",
        *others,
        *(f"*Caveat:* {text(caveat)}" for caveat in trace.summary.caveats[:1]),
        waterfall_link(trace, base_url) + (f" It has {counted(untold, 'more finding')}." if untold else ""),
    )


def _lead(finding: Finding, trace: TraceSummary) -> str:
    # A share of the request is true only of a loop that the request waited for, and so that mending would save.
    if finding.kind == "n_plus_one" and finding.saving_ms >= 0.75 * finding.total_ms > 0:
        return (
            f"{min(finding.total_ms / trace.request_ms, 1):.0%} went to one "
            f"{'query' if finding.subject_is_query else 'call'}, run {finding.count} times: "
            f"an **N+1** that took {finding.total_ms:.0f} ms in all."
        )
    return f"**{TITLES[finding.kind]}.** {text(finding.detail)}"
