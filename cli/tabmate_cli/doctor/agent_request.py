"""The first request that the agent would make of its model."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

from redis.asyncio import Redis

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate.stores.sessions import Sessions
from tabmate.stores.traces.store import TraceStore
from tabmate_llm_worker.memory import open_memories
from tabmate_llm_worker.memory.tool import memory_tool
from tabmate_llm_worker.model.profiles import HOSTED
from tabmate_llm_worker.model.replies import Request
from tabmate_llm_worker.planner import PLAN
from tabmate_llm_worker.policy import policy_for
from tabmate_llm_worker.prompt import Prompt, instructions
from tabmate_llm_worker.toolbox import Toolbox
from tabmate_llm_worker.tools.mcp_servers import open_mcp_servers
from tabmate_llm_worker.tools.team import team_tools
from tabmate_llm_worker.tools.traces import trace_tool

_QUESTION = "What time is it?"  # it invites a tool call


async def agent_request(settings: Settings) -> Request:
    """For a user who has every role, and a trace to ask about."""
    try:
        return await _request(settings)
    except SetupError:  # a fault in the agent folder, which another check reports
        return await _request(settings.model_copy(update={"agent_dir": None}))


async def _request(settings: Settings) -> Request:
    folder = load_agent_folder(settings)
    keys = Keys(settings.agent_name)
    async with AsyncExitStack() as stack:
        # No tool is run, so no store is ever reached.
        redis = await stack.enter_async_context(Redis())
        built_in = []
        if settings.memory_enabled:
            storeless = settings.model_copy(update={"memory_database_url": None, "embeddings": "none"})
            built_in.append(memory_tool(await stack.enter_async_context(open_memories(storeless, redis, keys))))
        # What a server prints may hold its secrets.
        discarded = stack.enter_context(Path(os.devnull).open("w"))  # noqa: ASYNC230, SIM115
        servers = await stack.enter_async_context(open_mcp_servers(folder.path, stderr=discarded))
        await servers.started()
        traces = trace_tool(TraceStore(redis, keys), Sessions(redis, keys))
        toolbox = Toolbox(policy_for(HOSTED), team_tools(folder.path), servers, traces, built_in)
        roles = {role for tool in [*toolbox.team, *servers.tools(beside=())] for role in tool.roles or ()}
        tools = toolbox.offered(_QUESTION, has_traces=True, roles=roles)
    if settings.planning != "off":
        tools.append(PLAN)
    messages = Prompt(instructions(folder.prompt), _QUESTION).messages()
    return Request(messages, [tool.declaration for tool in tools])
