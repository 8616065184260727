"""Findings in words, and links to where they are shown in full."""

from urllib.parse import quote

from tabmate.analysis.kinds import KINDS
from tabmate.analysis.report import Finding, TraceSummary
from tabmate.markdown.formatting import block, duration, paragraphs, text

TITLES = {name: kind.title for name, kind in KINDS.items()}


def headline(trace: TraceSummary) -> str:
    return f"**{text(trace.name, 80) or '(unnamed)'} took {duration(trace.request_ms)}.**"


def explained(finding: Finding, request: str) -> str:
    """What was found, what it is about, where it is in the code, and what to do."""
    subject = block(finding.subject, "sql" if finding.subject_is_query else "text")
    return paragraphs(
        f"**{finding.title}.** {text(finding.detail, 600)}",
        "" if finding.subject == request else subject,
        f"At **{text(str(finding.code), 200)}**" if finding.code else "",
        finding.advice,
    )


def waterfall_link(token: str, base_url: str, span: int | None = None) -> str:
    fragment = "" if span is None else f"#span-{span}"
    return f"[Open the waterfall →]({_address(base_url)}waterfalls/{token}{fragment})"


def console_link(label: str, base_url: str, view: str) -> str:
    return f"[{label} →]({_address(base_url)}#/{view})"


def _address(base_url: str) -> str:
    return quote(base_url.rstrip("/"), safe=":/[]%") + "/"
