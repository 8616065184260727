"""The first request that the agent would make of its model."""

import os

from redis.asyncio import Redis

from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate_llm_worker.model.replies import Request
from tabmate_llm_worker.planner import PLAN
from tabmate_llm_worker.prompt import Prompt, instructions
from tabmate_llm_worker.service import open_agent

_QUESTION = "What time is it?"  # it invites a tool call


async def agent_request(settings: Settings) -> Request:
    """For a user who has every role, and a trace to ask about."""
    try:
        return await _request(settings)
    except SetupError:  # a fault in the agent folder, which another check reports
        return await _request(settings.model_copy(update={"agent_dir": None}))


async def _request(settings: Settings) -> Request:
    # No tool is run, so the agent gets no store that it could reach, and no embedder to load.
    settings = settings.model_copy(update={"memory_database_url": None, "embeddings": "none"})
    nowhere = Redis(unix_socket_path=os.devnull)
    with open(os.devnull, "w") as discarded:  # noqa: ASYNC230, PTH123 - what a server prints may hold its secrets
        async with nowhere, open_agent(settings, nowhere, Keys(settings.agent_name), mcp_stderr=discarded) as agent:
            toolbox = agent.toolbox
            await toolbox.servers.started()
            added = [*toolbox.team, *toolbox.servers.tools(beside=())]
            every_role = {role for tool in added for role in tool.roles or ()}
            tools = toolbox.offered(_QUESTION, has_traces=True, roles=every_role)
    if settings.planning != "off":
        tools.append(PLAN)
    messages = Prompt(instructions(agent.folder.prompt), _QUESTION).messages()
    return Request(messages, [tool.declaration for tool in tools])
