"""Findings in words, and links to where they are shown in full."""

from urllib.parse import quote

from tabmate.analysis.kinds import KINDS
from tabmate.analysis.report import Finding, Remedy, TraceSummary
from tabmate.analysis.wording import duration
from tabmate.markdown.formatting import block, fenced, paragraphs, text

NO_PLACE = "The trace does not say which line it is. With the app under `tabmate trace`, Tabmate records that."


def headline(trace: TraceSummary) -> str:
    return f"**{text(trace.name, 80) or '(unnamed)'} took {duration(trace.request_ms)}.**"


def explained(finding: Finding, request: str) -> str:
    """What was found, what it is about, where it is in the code, and what to do."""
    return paragraphs(f"**{finding.title}.** {evidence(finding, request)}", place(finding), change(finding))


def in_full(finding: Finding, request: str) -> str:
    """For one who asked about this finding: with its query's plan."""
    return paragraphs(explained(finding, request), plan(finding.plan))


def plan(steps: str | None) -> str:
    return paragraphs("Its plan:", fenced(steps, "text")) if steps else ""


def heading(finding: Finding, request: str) -> str:
    return f"**{finding.title}** in {text(request, 80) or '(unnamed)'}:"


def evidence(finding: Finding, request: str) -> str:
    """The figures, and the statement or call that they are about."""
    subject = block(finding.subject, "sql" if finding.subject_is_query else "text")
    return paragraphs(text(finding.detail, 600), "" if finding.subject == request else subject)


def place(finding: Finding) -> str:
    """Where it is in the code, or "" if the trace does not say."""
    return f"At **{text(str(finding.code), 200)}**" if finding.code else ""


def why_no_place(finding: Finding) -> str:
    return NO_PLACE if KINDS[finding.kind].has_line else "A browser does not say which line of the app causes this."


def change(finding: Finding) -> str:
    """What to do about it."""
    return paragraphs(remedy(finding.remedy), finding.advice)


def remedy(known: Remedy | None) -> str:
    """The line to change and the change, or "" if no change is known."""
    if known is None or not known.change:
        return ""
    lead = f"Change **{text(str(known.code), 200)}**:" if known.code else "The change:"
    return paragraphs(lead, block(known.change, "text"))


def term(kind: str) -> str:
    """What a kind of finding is, for someone who has never heard of it."""
    return f"**{KINDS[kind].title}.** {KINDS[kind].meaning}"


def waterfall_link(token: str, base_url: str, span: int | None = None) -> str:
    fragment = "" if span is None else f"#span-{span}"
    return f"[Open the waterfall →]({_address(base_url)}waterfalls/{token}{fragment})"


def console_link(label: str, base_url: str, view: str) -> str:
    return f"[{label} →]({_address(base_url)}#/{view})"


def _address(base_url: str) -> str:
    return quote(base_url.rstrip("/"), safe=":/[]%") + "/"
