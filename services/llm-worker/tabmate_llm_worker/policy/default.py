"""A capable model is given everything, and decides for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tabmate.analysis.formats.page_report import View
from tabmate_llm_worker.tools.tool import Tool

Planning = Literal["auto", "always", "off"]


@dataclass(frozen=True)
class DirectCall:
    """A tool call that code chose. Its result is the whole answer, and the model is not asked."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


class Policy:
    chains_tools = True
    """Whether the model may call more tools once it has seen a result."""
    revises_plans = True
    explains_findings = True
    """Whether the model answers questions about a finding. If not, code does."""
    reads_slowly = False
    """Whether it is given the gist of a trace and of its own earlier answers, and not all of them."""

    def direct_call(self, question: str, *, has_memory: bool) -> DirectCall | None:
        return None

    def forced_tool(self, question: str) -> str | None:
        """A tool whose result is the whole answer. The model only fills in its arguments."""
        return None

    def offers(self, built_in_tool: str, question: str) -> bool:
        return True

    def entrusted(self, tool: Tool) -> Tool:
        """The tool as the model may call it. A prompt that the user picks calls the tool itself."""
        return tool

    def reads_page(self, question: str, view: View) -> bool:
        """Whether the page's text is put in front of this question."""
        return True

    def recalls(self, question: str) -> bool:
        """Whether memories are put in front of this question."""
        return True

    def summarises(self, *, has_memory: bool) -> bool:
        """Whether it keeps a summary of the turns that have left the prompt."""
        return True

    def plans(self, setting: Planning) -> bool:
        return setting != "off"
