"""Where a line stands among quotes and list items, as far as that is certain.

Markdown's nesting has corners (lazy lines, tabs, a table whose header looks like a list item) in which parsers differ.
So this is no parser. It keeps only the list items that are open for certain, each as the very characters that continue
it, and forgets one at the first doubt. Forgetting is safe: a fence that is not certain is moved to the margin.
"""

import re
from enum import Enum, auto

# A line's lead is all that may be quote marks, list markers and indentation. A longer one is never certain.
LEAD = re.compile(r"[ \t>*+\-0-9.)]*")
LONGEST_LEAD = 40

_MARKER = r"(?:[-+*]|[0-9]{1,9}[.)])"
_ANY_MARKER = re.compile(rf"{_MARKER}(?![^ \t])")
_CONTAINERS = re.compile(rf"(?:[ \t>]|{_MARKER}[ \t])*")
_STEP = re.compile(rf"( {{0,3}})(?:>(?: |(?=>|$))|({_MARKER}) {{1,4}}(?![ \t]))")
_INTERRUPTS = ("-", "+", "*", "1.", "1)")


class Place(Enum):
    CODE = auto()
    """In an indented code block."""
    MARGIN = auto()
    """In no quote or list."""
    NESTED = auto()
    """A block may start here, inside the quotes and items that the lead shows."""
    DOUBTFUL = auto()
    """A block may start here, or this may be the middle of a paragraph."""
    TEXT = auto()
    """No block starts here: the lead is itself text, such as `**` or `1.5`."""


class Outline:
    def __init__(self) -> None:
        self.after_blank = True
        self.maybe_in_list = False
        self._items: list[str] = []
        self._just_opened = False

    def enter(self, lead: str, first: str) -> Place:
        """Takes in a line that is in no fence. `first` is its character after the lead, or "" if there is none."""
        after_blank, just_opened = self.after_blank, self._just_opened
        self.after_blank = self._just_opened = False
        if not lead and first:
            self._items.clear()
            self.maybe_in_list &= not after_blank
            return Place.MARGIN

        too_long = len(lead) > LONGEST_LEAD
        marks = lead.lstrip(" \t")
        indent = len(lead[: len(lead) - len(marks)].expandtabs(4))
        if indent >= 4 and after_blank and not self.maybe_in_list:
            self.after_blank = True
            return Place.CODE
        if too_long:
            self._items.clear()
            self.maybe_in_list = True
            return Place.DOUBTFUL
        if not (marks or first):
            self._items = [item for item in self._items if ">" not in item]
            self.after_blank = True
            return Place.TEXT

        self.maybe_in_list = bool(_ANY_MARKER.search(marks)) or (self.maybe_in_list and (indent > 0 or not after_blank))
        if just_opened and (first in ("|", ":") or (not first and "-" in marks)):
            # This may be a table's second line, and then the list item above it was the table's header.
            self._items.clear()
        if self._follow(" " * indent + marks, first, after_blank):
            return Place.NESTED if marks or self.maybe_in_list else Place.MARGIN
        return Place.DOUBTFUL if _CONTAINERS.fullmatch(lead) else Place.TEXT

    def leave_fence(self, prefix: str) -> None:
        self.after_blank = ">" not in prefix
        self._just_opened = False
        if not prefix:
            self._items.clear()
            self.maybe_in_list = False

    def _follow(self, lead: str, first: str, may_start_list: bool) -> bool:
        """Closes and opens items. True if the whole lead is accounted for."""
        closed = ""
        while self._items and not lead.startswith(self._items[-1]):
            if not first and lead.rstrip() == self._items[-1].rstrip():
                return False
            closed = self._items.pop()
        prefix = self._items[-1] if self._items else ""
        while first:
            step = _STEP.match(lead, len(prefix))
            if not step:
                break
            marker = step[2]
            if marker:
                # In a paragraph, `2.` starts no list; it only goes on with one.
                if not (may_start_list or marker in _INTERRUPTS or closed.startswith(f"{prefix}{step[1]} ")):
                    return False
                prefix += " " * len(step[0])
                self._items.append(prefix)
                self._just_opened = may_start_list = True
            else:
                prefix += step[0]
        return lead[len(prefix) :] in ("", " ", "  ", "   ")


def continuation(lead: str) -> str:
    """What the next line must start with, to be where this one is."""
    return re.sub(r"[^ \t>]", " ", lead)


def has_list_item(text: str) -> bool:
    return bool(re.search(rf"^[ \t>]*{_MARKER}(?![^ \t\n])", text, re.MULTILINE))
