"""An answer's events as plain Markdown: for the history, and for callers that take only text."""

from collections.abc import Iterable

from tabmate.jobs.events import Approval, Event, Plan, Text
from tabmate.markdown import escape
from tabmate.markdown.approvals import approval_block


class Prose:
    """Joins an answer's pieces as they come, with a blank line around each block."""

    def __init__(self) -> None:
        self._tail = ""
        """The last two characters written."""
        self._after_block = False

    def add(self, events: Iterable[Event]) -> str:
        written = ""
        for event in events:
            block = block_of(event)
            text = event.text if isinstance(event, Text) else block
            if not text:
                continue
            if self._tail and (block or self._after_block):
                line_ends = len(self._tail) - len(self._tail.rstrip("\n"))
                text = "\n" * (2 - line_ends) + text
            self._tail = (self._tail + text)[-2:]
            self._after_block = bool(block)
            written += text
        return written


def block_of(event: Event) -> str:
    """The Markdown of an event that stands apart from the model's text, or "" for any other."""
    match event:
        case Text(block=True):
            return event.text
        case Plan():
            return _progress(event)
        case Approval():
            return approval_block(event)
    return ""


def _progress(plan: Plan) -> str:
    """Nothing in the sidebar can be ticked off afterwards, so each change is a new line that reads well alone."""
    steps, number = [escape(step) for step in plan.steps], plan.step + 1
    listed = "\n".join(f"{n}. {step}" for n, step in enumerate(steps[plan.step :], number))
    match plan.change:
        case "made":
            return f"**Plan**\n\n{listed}"
        case "revised":
            return f"**New plan**\n\n{listed}"
        case "started":
            return f"**Step {number} of {len(steps)}:** {steps[plan.step]}"
        case "failed":
            return f"*Step {number} failed.*"
        case "finished":
            return "**Result**"
