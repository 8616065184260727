"""Page actions: what a tool can have the extension do in the user's tab."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, model_validator

# The extension gives the address to `location.href` unchecked, where `javascript:` would run. A browser reads `//x`
# and `/\x` as another host, and skips tabs and line ends wherever they stand.
_ADDRESS = re.compile(r"(?:https?://[^/\\\s]|/(?![/\\]))[^\x00-\x1f\x7f]*", re.IGNORECASE)


class Step(BaseModel, frozen=True):
    action: Literal["message", "goto", "click", "fill", "scroll"]
    selector: str | None = None
    value: str | None = None

    @model_validator(mode="after")
    def _goes_to_a_page(self) -> Self:
        if self.action == "goto" and not _ADDRESS.fullmatch(self.value or ""):
            raise ValueError("goto takes an http(s) address, or a path that starts with one slash")
        return self


@dataclass(frozen=True)
class Flow:
    """Steps for the user's page, run in order once the answer has ended. Each method returns a longer flow.

    A selector is CSS, or XPath after `xpath:`.
    """

    steps: tuple[Step, ...] = ()

    def message(self, text: str) -> "Flow":
        """Show this in the chat, as plain text."""
        return self._then(Step(action="message", value=text))

    def goto(self, url: str) -> "Flow":
        """Open an http(s) address, or a path on the page's own site."""
        return self._then(Step(action="goto", value=url))

    def click(self, selector: str) -> "Flow":
        return self._then(Step(action="click", selector=selector))

    def fill(self, selector: str, value: str) -> "Flow":
        return self._then(Step(action="fill", selector=selector, value=value))

    def scroll(self, selector: str) -> "Flow":
        """Bring this element into view."""
        return self._then(Step(action="scroll", selector=selector))

    def _then(self, step: Step) -> "Flow":
        return Flow((*self.steps, step))
