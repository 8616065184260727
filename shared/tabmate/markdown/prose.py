"""An answer's events as plain Markdown: for the history, and for callers that take only text."""

from collections.abc import Iterable

from tabmate.jobs.events import Event, Plan, Text
from tabmate.markdown import escape


class Prose:
    """Joins an answer's pieces as they come, with a blank line around each block."""

    def __init__(self) -> None:
        self._tail, self._after_block = "", False

    def add(self, events: Iterable[Event]) -> str:
        written = ""
        for event in events:
            block = block_of(event)
            if text := block or (event.text if isinstance(event, Text) else ""):
                if self._tail and (block or self._after_block):
                    text = "\n" * (2 - len(self._tail) + len(self._tail.rstrip("\n"))) + text
                self._tail, self._after_block = (self._tail + text)[-2:], bool(block)
                written += text
        return written


def block_of(event: Event) -> str:
    """The Markdown of an event that stands apart from the model's text, or "" for any other."""
    if isinstance(event, Text):
        return event.text if event.block else ""
    return _progress(event) if isinstance(event, Plan) else ""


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
