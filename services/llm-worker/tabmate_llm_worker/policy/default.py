"""A capable model is given everything, and decides for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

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

    def direct_call(self, question: str, *, has_memory: bool) -> DirectCall | None:
        return None

    def forced_tool(self, question: str) -> str | None:
        """A tool whose result is the whole answer. The model only fills in its arguments."""
        return None

    def offers(self, built_in_tool: str, question: str) -> bool:
        return True

    def recalls(self, question: str) -> bool:
        """Whether memories are put in front of this question."""
        return True

    def plans(self, setting: Planning) -> bool:
        return setting != "off"
