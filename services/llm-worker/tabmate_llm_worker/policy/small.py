"""A small model calls whatever tool it sees, again and again. So code decides what it can, by the question's words."""

from dataclasses import replace

from tabmate.analysis.formats.page_report import View
from tabmate_llm_worker.page.relevance import relevance
from tabmate_llm_worker.policy.cues import is_cued, memory_order, time_asked
from tabmate_llm_worker.policy.default import DirectCall, Planning, Policy
from tabmate_llm_worker.tools.tool import Tool


class SmallModelPolicy(Policy):
    chains_tools = False
    revises_plans = False
    explains_findings = False
    reads_slowly = True

    def direct_call(self, question: str, *, has_memory: bool) -> DirectCall | None:
        arguments = memory_order(question) if has_memory else None
        if arguments:
            return DirectCall("memory", arguments)
        if time_asked(question) == "here":  # asked for a zone, it would invent one
            return DirectCall("clock")
        return None

    def forced_tool(self, question: str) -> str | None:
        return "clock" if time_asked(question) else None

    def offers(self, built_in_tool: str, question: str) -> bool:
        return is_cued(built_in_tool, question)

    def entrusted(self, tool: Tool) -> Tool:
        """It calls tools that nobody asked for, with made-up values. So all but reading waits for approval."""
        return tool if tool.read_only else replace(tool, confirm=True)

    def reads_page(self, question: str, view: View) -> bool:
        """A page takes it a quarter of a minute, and it would then speak of the page whatever was asked."""
        return not self.forced_tool(question) and relevance(question, view) != "no"

    def recalls(self, question: str) -> bool:
        """It would give the time of day that it remembers giving before."""
        return not is_cued("clock", question)

    def summarises(self, *, has_memory: bool) -> bool:
        """A summary would keep the next question waiting for half a minute, and memory has those turns anyway."""
        return not has_memory

    def plans(self, setting: Planning) -> bool:
        return setting == "always"
