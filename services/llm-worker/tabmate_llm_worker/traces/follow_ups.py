"""Code's answer to a question about a finding, for a model that would make one up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tabmate.analysis.kinds import KINDS
from tabmate.analysis.report import Finding
from tabmate.analysis.wording import counted
from tabmate.jobs.questions import Question
from tabmate.markdown import findings
from tabmate.markdown.formatting import paragraphs
from tabmate.stores.sessions import Conversation, Turn
from tabmate.stores.traces.entries import ListedTrace, StoredTrace
from tabmate_llm_worker.page.relevance import relevance
from tabmate_llm_worker.policy.intents import Intent, Intents, kinds_named
from tabmate_llm_worker.traces.lookup import FROM_ELSEWHERE, NO_TRACES, Subject, TraceLookup

_MOST_ANSWERED = 3
_MOST_EARLIER = 20


@dataclass(frozen=True)
class Found:
    finding: Finding
    request: str
    token: str = ""
    """Of its waterfall, if that is still stored."""

    @property
    def heading(self) -> str:
        return findings.heading(self.finding, self.request)


@dataclass(frozen=True)
class FollowUps:
    intents: Intents
    lookup: TraceLookup
    has_documents: bool
    """Whether the team has documents, which may hold the answer where there is no finding."""

    async def answer(self, job: Question, past: Conversation) -> str | None:
        """Markdown, or None if the question is the model's."""
        about_page = relevance(job.text, past.view)
        intent = None if about_page == "surely" else await self.intents.of(job.text)
        if not intent:
            return None
        subject = await self.lookup.subject(job)
        listed = await self.lookup.traces.of_session(job.user, job.session) if job.session else []
        if not (listed or subject.traces) and subject.has_more:
            listed = await self.lookup.reachable(job)
        current = _of_subject(subject)
        everything = _distinct([*current, *_of_traces(await self.lookup.traces.load(_with_findings(listed)))])

        last = _turn_since(listed, past)
        discussed = [one for one in everything if last and one.heading in last.answer]
        is_after_other_talk = bool(job.messages or last) and not (discussed or _showed_a_trace(last))
        named = _named(job.text, everything)
        base_url = past.base_url or job.base_url

        at_hand = [one for one in named or everything if one in (*current, *discussed)]
        if about_page == "perhaps" and not (at_hand and (named or not kinds_named(job.text))):
            return None
        if self.has_documents and not (everything or subject.traces):
            return None
        if intent == "meaning":
            kind = kinds_named(job.text)[0]
            examples = [one for one in named if one.finding.kind == kind]
            return paragraphs(findings.term(kind), _about(examples[0], intent, base_url) if examples else "")
        if is_after_other_talk and (intent == "more" or not everything):
            return None
        if not everything:
            return _nothing_found(job.text, subject)

        is_selected = bool(job.problem or job.trace)
        chosen = named or ([] if is_selected else discussed) or current
        if not chosen:
            lead = f"{_no_problem(subject.traces[0])} Before that:" if subject.traces else FROM_ELSEWHERE
            return paragraphs(lead, _about(everything[0], intent, base_url))
        more = len(chosen) - _MOST_ANSWERED
        return paragraphs(
            *(_about(one, intent, base_url) for one in chosen[:_MOST_ANSWERED]),
            f"And {counted(more, 'more finding')}. Name one to ask about it." if more > 0 else "",
        )


def _about(found: Found, intent: Intent, base_url: str) -> str:
    """What was asked comes first."""
    finding = found.finding
    evidence, meaning = findings.evidence(finding, found.request), KINDS[finding.kind].meaning
    place, change = findings.place(finding), findings.change(finding)
    parts = {
        "why": [evidence, findings.plan(finding.plan), meaning, place],
        "where": [change]
        if finding.remedy and finding.remedy.line
        else [place or findings.why_no_place(finding), change],
        "fix": [change, place],
        "meaning": [evidence, change],
        "more": [meaning, evidence, findings.plan(finding.plan), place, change],
    }[intent]
    return paragraphs(found.heading, *parts, findings.waterfall_link(found.token, base_url) if found.token else "")


def _nothing_found(question: str, subject: Subject) -> str:
    """With the general advice, if the question names a kind."""
    general = [paragraphs(findings.term(kind), KINDS[kind].advice) for kind in kinds_named(question)[:1]]
    if subject.traces:
        return paragraphs(_no_problem(subject.traces[0]), *general)
    return paragraphs("No problem has been found in any trace." if subject.has_more else NO_TRACES, *general)


def _no_problem(trace: StoredTrace) -> str:
    return f"{findings.headline(trace.summary)} No problem was found in it."


def _of_subject(subject: Subject) -> list[Found]:
    if subject.problem:
        return [Found(subject.problem.finding, subject.problem.route, *(one.token for one in subject.traces[:1]))]
    return _distinct(_of_traces(subject.traces))


def _of_traces(traces: Sequence[StoredTrace]) -> list[Found]:
    own = [Found(finding, one.summary.name, one.token) for one in traces for finding in one.summary.findings]
    served = ((request, one.token) for one in traces for request in one.summary.served)
    return own + [Found(finding, request.name, token) for request, token in served for finding in request.findings]


def _distinct(found: Sequence[Found]) -> list[Found]:
    """The first of each problem."""
    first: dict[str, Found] = {}
    for one in found:
        first.setdefault(one.finding.problem or one.heading + one.finding.subject, one)
    return list(first.values())


def _with_findings(traces: Sequence[ListedTrace]) -> list[ListedTrace]:
    """The newest run of each request that had any. A page's clicks share its route, so their names tell them apart."""
    newest: dict[str, ListedTrace] = {}
    for trace in traces:
        if trace.entry.kinds:
            newest.setdefault(trace.entry.name if trace.role == "action" else trace.entry.route_key, trace)
    return list(newest.values())[:_MOST_EARLIER]


def _named(question: str, found: Sequence[Found]) -> list[Found]:
    """Those whose kind the question names, or whose page, as in "/orders" or "the orders page". Best is both."""
    kinds = kinds_named(question)
    pages = {"".join(match) for match in re.findall(r"/([\w-]+)|([\w-]+) (?:page|endpoint|route)", question.lower())}
    of_kind = [one for one in found if one.finding.kind in kinds]
    of_page = [one for one in found if pages.intersection(one.request.lower().split("/")[1:])]
    return [one for one in of_page if one in of_kind] or of_page or of_kind


def _turn_since(traces: Sequence[ListedTrace], past: Conversation) -> Turn | None:
    """The last turn, unless the user has loaded a page since. A page's own calls may go on while they talk."""
    page = "page" if any(trace.role for trace in traces) else ""
    loads = (trace for trace in traces if trace.role == page or (trace.entry.kinds and trace.role != "call"))
    loaded_at = max((trace.position / 1e6 for trace in loads), default=0)
    return next((turn for turn in past.turns[-1:] if turn.at.timestamp() > loaded_at), None)


def _showed_a_trace(turn: Turn | None) -> bool:
    return turn is not None and any(call.name == "traces" for call in turn.calls)
