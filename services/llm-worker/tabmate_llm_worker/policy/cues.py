"""For a small model, the question's own words choose among the built-in tools.

Offered all of them, SmolLM2 reaches for one on about half of all plain questions, and examples in its prompt do not
cure that. It would search its memory for the capital of France, and then try to forget something.
"""

import re
from typing import Literal

_TIME_QUESTION = (
    r"(?:what (?:time|day|date) is it"
    r"|(?:what's|what is|tell me) (?:the|today's)(?: current| local)? (?:time|date)"
    r"(?! in (?:the|this|that|my|our|each|total|ms|(?:milli)?seconds)\b))"  # these are about a trace
    r"(?: (?:right )?now| today)?(?P<place> there| in(?: [^ ?]+?){1,4}?)?(?: (?:right )?now| today)?"
)
_CUES = {
    "clock": (
        r"what(?:'s| is)?(?: the)? (?:time|date|day|month|year)(?! complexity)|time (?:is it|in|now|there|zone)"
        rf"|(?:current|local) (?:time|date)|the clock|{_TIME_QUESTION}(?=[.!?]?$)"
        r"|qu[eé] (?:horas?|d[ií]a)|quelle heure|quel jour|wie spät|uhrzeit"
    ),
    "traces": r"show|list|compare|a table|table of|chart",
}
_MEMORY_ORDERS = {
    "search": r"what do you (?:remember|know) about me(?P<text>)",
    "remember": r"(?:remember|(?:don't|do not) forget)(?: that|:)? (?!wh|how|if)(?P<text>[^?]+?)",
    "forget": r"forget (?:that |about )?(?!(?:about )?it\b)(?P<text>[^?]+?)",
}


def is_cued(tool: str, question: str) -> bool:
    return tool in _CUES and bool(re.search(rf"\b(?:{_CUES[tool]})\b", _plain(question), re.IGNORECASE))


def memory_order(question: str) -> dict[str, str] | None:
    """Arguments for the memory tool, in the user's own words: a small model would garble the fact."""
    for action, order in _MEMORY_ORDERS.items():
        if match := _whole(order, question):
            return {"action": action, "text": match["text"]}
    return None


def time_asked(question: str) -> Literal["here", "elsewhere"] | None:
    """Whether the question asks the time and nothing else. Left to choose, a small model often makes the time up."""
    if match := _whole(_TIME_QUESTION, question):
        return "elsewhere" if match["place"] else "here"
    return None


def _whole(request: str, question: str) -> re.Match[str] | None:
    return re.fullmatch(rf"(?:(?:please|can you),? ){{0,2}}{request}[.!?]?", _plain(question), re.IGNORECASE)


def _plain(question: str) -> str:
    return " ".join(question.replace("\u2019", "'").split())
