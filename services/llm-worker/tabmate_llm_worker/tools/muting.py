"""The order "mute this". Only the user's own words give it: the model is never offered this tool."""

import re

from tabmate.agent_folder.tools import ToolOptions
from tabmate.errors import Forbidden
from tabmate.jobs.questions import Question
from tabmate.markdown.formatting import paragraphs
from tabmate.stores.scopes import TEAM
from tabmate_llm_worker.policy import DirectCall
from tabmate_llm_worker.tools.context import current_question
from tabmate_llm_worker.tools.functions import as_tool
from tabmate_llm_worker.tools.tool import Tool
from tabmate_llm_worker.traces.lookup import TraceLookup, viewer_of
from tabmate_llm_worker.traces.problem_views import title

_ORDER = re.compile(
    r"(?:please,? )?(?P<undo>un-?)?mute"
    r"(?: (?:this|that|it|the last)| (?P<all>all|these|those|them|both)(?: of (?:them|these))?)?"
    r"(?: (?:one|problem|finding|error|message|warning|n\+1)s?)?"
    r"(?: #?(?P<number>[1-9])| (?P<id>[0-9a-f]{16}))?(?:,? please)?"
)


async def mute_order(question: Question, lookup: TraceLookup) -> DirectCall | None:
    """None unless the question is such an order and there is a problem that it can mean."""
    words = " ".join(question.text[:200].casefold().split()).strip("\"'.!“”")
    order = _ORDER.fullmatch(words)
    if not order:
        return None
    meant = [order["id"]] if order["id"] else await _last_mentioned(question, lookup)
    start = int(order["number"] or 1) - 1
    chosen = meant if order["all"] else meant[start : start + 1]
    if not chosen:
        return None
    return DirectCall("mute_problems", {"ids": chosen, "undo": bool(order["undo"]), "others": len(meant) - len(chosen)})


def mute_tool(lookup: TraceLookup) -> Tool:
    async def mute_problems(ids: list[str], undo: bool, others: int) -> str:
        question = current_question.get()
        viewer, person = viewer_of(question), question.asker.name or None
        if not viewer:
            raise Forbidden("This API key lacks the scope 'problems', which muting needs.")
        whom = " for everyone" if TEAM in viewer.scopes else ""
        if undo:
            problems = [await lookup.problems.unmute(viewer, id, person) for id in ids]
            return f"Unmuted{whom}: {', '.join(map(title, problems))}."
        problems = [await lookup.problems.mute(viewer, id, person) for id in ids]
        return paragraphs(
            f'Muted{whom}: {", ".join(map(title, problems))}. Say "unmute this" to undo it.',
            'That message had more. Say "mute all", or one\'s number, as in "mute 2".' if others else "",
        )

    return as_tool(mute_problems, ToolOptions(idempotent=True))


async def _last_mentioned(question: Question, lookup: TraceLookup) -> list[str]:
    if question.problem:
        return [question.problem]
    notices = await lookup.notices.of_session(question.session, last=10) if question.session else []
    return next((notice.problems for notice in reversed(notices) if notice.problems), [])
