"""What the sidebar says unasked: problems that are new to it, and problems that have been fixed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tabmate.analysis.report import Finding
from tabmate.analysis.wording import counted, duration
from tabmate.markdown.findings import console_link, explained, headline, waterfall_link
from tabmate.markdown.formatting import block, paragraphs, text
from tabmate.problems.problem import Fix, Problem
from tabmate.stores.traces.entries import StoredTrace

Reason = Literal["new", "worse", "back"]

_LEADS: dict[Reason, str] = {
    "new": "",
    "worse": "*This has become much worse.*",
    "back": "*This was fixed, and is back.*",
}


@dataclass(frozen=True)
class Mention:
    """A finding that is worth saying."""

    trace: StoredTrace
    finding: Finding
    reason: Reason = "new"


def found(mentions: Sequence[Mention], base_url: str) -> str:
    """Each finding under its request."""
    by_trace: dict[str, list[Mention]] = {}
    for mention in mentions:
        by_trace.setdefault(mention.trace.token, []).append(mention)
    return paragraphs(*(_request(its_mentions, base_url) for its_mentions in by_trace.values()))


def fixed(problem: Problem, fix: Fix, base_url: str) -> str:
    finding = problem.finding
    runs, now = counted(fix.clean_runs, "clean run"), duration(fix.after_ms or 0)
    if problem.is_in_a_page and (finding.is_failure or not finding.saving_ms):
        figures = f"It had shown {counted(problem.count, 'time')}, and no longer does ({runs})."
    elif finding.is_failure:
        figures = f"It had failed {counted(problem.count, 'time')}, and now takes {now} ({runs})."
    else:
        figures = f"It took {duration(fix.before_ms)} before, and takes {now} now ({runs})."
    subject = block(finding.subject, "sql" if finding.subject_is_query else "text", 160)
    return paragraphs(
        f"**Fixed: {finding.title} in {text(problem.route, 80) or '(unnamed)'}.** {figures}",
        "" if finding.subject == problem.route else subject,
        console_link("See its history", base_url, f"problems/{problem.id}"),
    )


def left_out(count: int, base_url: str) -> str:
    """For what there was no room to say."""
    if not count:
        return ""
    return f"And {counted(count, 'more problem')}. {console_link('See them all', base_url, 'problems')}"


def not_shown(muted: int, partial: int, base_url: str) -> str:
    """Why an upload's reply says less than its file holds, so that silence is never taken for an all-clear."""
    link = console_link("See the problems", base_url, "problems")
    return paragraphs(
        f"Not shown: {counted(muted, 'muted problem')}. {link}" if muted else "",
        f"This file has only a part of {counted(partial, 'trace')}, so the earlier upload is kept." if partial else "",
    )


def _request(mentions: Sequence[Mention], base_url: str) -> str:
    trace = mentions[0].trace
    first, *others = (
        f"{_LEADS[mention.reason]} {explained(mention.finding, trace.summary.name)}".lstrip() for mention in mentions
    )
    return paragraphs(
        f"{headline(trace.summary)} {first}",
        *others,
        *(f"*Caveat:* {text(caveat)}" for caveat in trace.summary.caveats[:1]),
        waterfall_link(trace.token, base_url),
    )
