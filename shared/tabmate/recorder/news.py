"""Which findings and fixes are news to a session. A session hears of a problem once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tabmate.markdown import news
from tabmate.markdown.formatting import paragraphs
from tabmate.markdown.news import Mention, Reason
from tabmate.problems.problem import Problem
from tabmate.stores.sessions import Session
from tabmate.stores.sessions.notices import MAX_NOTIFIED, Notice, Notified, Update

SAID_AT_ONCE = 3
_MUCH_WORSE_TIMES = 3
_MUCH_WORSE_MS = 100


@dataclass(frozen=True)
class News:
    session: Session
    notified: Notified
    update: Update
    size: int
    """How many problems it is about, whether it describes them or only counts them."""
    linked: list[str]
    """The tokens of the traces that it links to."""


def compose(
    session: Session,
    notified: Notified,
    candidates: Sequence[Mention],
    fixed: Sequence[Problem],
    still_fixed: Collection[str] = (),
    *,
    repeat: bool = False,
) -> News | None:
    """`candidates` has one finding for each problem. `still_fixed` are those that only an old trace has shown."""
    mentions = []
    for candidate in candidates:
        reason = candidate.reason if repeat else _reason(candidate, notified, still_fixed)
        if reason:
            mentions.append(Mention(candidate.trace, candidate.finding, reason))
    mentions.sort(key=lambda mention: (mention.finding.rank, -mention.finding.saving_ms))
    fixes = [problem for problem in fixed if problem.id not in notified.fixed]
    size = len(mentions) + len(fixes)
    if not size:
        return None

    # Each link keeps a trace for a day, so a session gets only so many.
    room = SAID_AT_ONCE if notified.total < MAX_NOTIFIED else 0
    said = [mention for mention in mentions if mention.trace.token][:room]
    fixes_said = fixes[:SAID_AT_ONCE]
    markdown = paragraphs(
        *(news.fixed(problem, problem.fix, session.base_url) for problem in fixes_said if problem.fix),
        news.found(said, session.base_url),
        news.left_out(size - len(said) - len(fixes_said), session.base_url),
    )
    update = Update(
        Notice(markdown=markdown, problems=[mention.finding.problem for mention in said]),
        saving_ms={mention.finding.problem: mention.finding.saving_ms for mention in mentions},
        fixed=[problem.id for problem in fixes],
    )
    return News(session, notified, update, size, [mention.trace.token for mention in said])


def _reason(candidate: Mention, notified: Notified, still_fixed: Collection[str]) -> Reason | None:
    finding = candidate.finding
    if finding.problem in notified.fixed:
        return None if finding.problem in still_fixed else "back"
    before = notified.saving_ms.get(finding.problem)
    if before is None or candidate.reason == "back":
        return candidate.reason
    is_much_worse = finding.saving_ms >= max(before * _MUCH_WORSE_TIMES, before + _MUCH_WORSE_MS)
    return "worse" if is_much_worse and not finding.is_failure else None
