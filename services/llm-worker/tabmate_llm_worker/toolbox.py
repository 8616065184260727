"""Which tools the model is offered."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tabmate_llm_worker.planner import PLAN
from tabmate_llm_worker.policy import Policy
from tabmate_llm_worker.tools.clock import clock
from tabmate_llm_worker.tools.functions import READ_ONLY, as_tool
from tabmate_llm_worker.tools.mcp_servers import McpServers
from tabmate_llm_worker.tools.tool import Tool

_CLOCK = as_tool(clock, READ_ONLY)


@dataclass(frozen=True)
class Toolbox:
    policy: Policy
    team: Sequence[Tool]
    servers: McpServers
    traces: Tool
    """Of use only once there is a trace."""
    built_in: Sequence[Tool] = ()
    """Tabmate's other tools, such as memory."""
    commands: Sequence[Tool] = ()
    """Those that only code calls, on the user's own words."""

    def offered(self, question: str, *, has_traces: bool, roles: Collection[str] = ()) -> list[Tool]:
        own = [_CLOCK, *self.built_in]
        if has_traces:
            own.append(self.traces)
        wanted = [tool for tool in own if self.policy.offers(tool.name, question)]
        return list(self._with_added_tools(wanted, roles).values())

    def find(self, name: str, roles: Collection[str]) -> Tool | None:
        return self._with_added_tools([_CLOCK, *self.built_in, *self.commands, self.traces], roles).get(name)

    def _with_added_tools(self, own: Sequence[Tool], roles: Collection[str]) -> dict[str, Tool]:
        """A team's tool replaces its namesake. An MCP server's gets another name."""
        taken = {tool.name for tool in [_CLOCK, *self.built_in, *self.commands, self.traces, *self.team, PLAN]}
        tools = [*own, *self.team, *self.servers.tools(beside=taken)]
        return {tool.name: tool for tool in tools if tool.is_for(roles)}
