"""Whether a question is about the page's text, by its words. A capable model needs no such guess."""

import re
from typing import Literal

from tabmate.analysis.formats.page_report import View
from tabmate_llm_worker.search.words import terms

Relevance = Literal["surely", "perhaps", "no"]

SHOWS_AN_ERROR = re.compile(
    r"error|exception|\b(?:fail|invalid|denied|declined|refused|forbidden|unable|cannot|could ?n|not found|went wrong)",
    re.IGNORECASE,
)
_NAMES_THE_TEXT = re.compile(
    r"\b(?:summar\w+|sum up|tl;?dr|translate|selected|selection|highlighted|on (?:the |my )?screen|looking at"
    r"|(?:this|the) (?:ticket|text|article|comment|thread|paragraph|banner|email|document)s?"
    r"|(?:page|it|this) (?:says?|about)|read (?:this|the))\b"
)
_ABOUT_A_FINDING = re.compile(
    r"\b(?:slow\w*|fast\w*|speed|n ?(?:\+|plus) ?(?:1|one)|quer(?:y|ies)|traces?|findings?|waterfall|bottleneck)\b"
)
_POINTS = re.compile(r"\b(?:this|that|these|it|here|page|above|below)\b")
_ASKS_THE_MEANING = re.compile(r"\b(?:means?|meaning|explain|says?|what(?:'s| is))\b")
_ASKS_OF_AN_ERROR = re.compile(r"\b(?:error|warning|message|exception)s?\b")


def relevance(question: str, view: View | None) -> Relevance:
    if not view:
        return "no"
    asked = " ".join(question.lower().replace("\u2019", "'").split())
    if _ABOUT_A_FINDING.search(asked) and not re.search(r"\b(?:ticket|selected|highlighted)\b", asked):
        return "no"
    if _NAMES_THE_TEXT.search(asked):
        return "surely"
    if _ASKS_THE_MEANING.search(asked):
        if view.selection and _POINTS.search(asked):
            return "surely"
        if _ASKS_OF_AN_ERROR.search(asked) and SHOWS_AN_ERROR.search(view.text):
            return "surely"
    shares_a_word = not set(terms(asked)).isdisjoint(terms(f"{view.title}\n{view.text}"))
    return "perhaps" if shares_a_word or _POINTS.search(asked) or _ASKS_OF_AN_ERROR.search(asked) else "no"


def asks_of_an_error(question: str) -> bool:
    return bool(_ASKS_OF_AN_ERROR.search(question.lower()))
