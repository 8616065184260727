"""`tabmate serve llm-worker`: builds the agent and gives its jobs to the bus."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import structlog
from redis.asyncio import Redis

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.bus.client import Bus
from tabmate.bus.worker import Worker
from tabmate.jobs.questions import Question, Summarise
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate.stores.keys import Keys
from tabmate.stores.provider_health import ProviderHealth
from tabmate.stores.sessions import Sessions
from tabmate_llm_worker.agent import Agent
from tabmate_llm_worker.approvals.late_calls import LateCalls
from tabmate_llm_worker.approvals.store import ApprovalStore
from tabmate_llm_worker.history import Window
from tabmate_llm_worker.journal import tell_of_calls
from tabmate_llm_worker.knowledge.files import knowledge_folder
from tabmate_llm_worker.knowledge.jobs import handle_knowledge_jobs
from tabmate_llm_worker.memory_jobs import handle_memory_jobs
from tabmate_llm_worker.model.chat import Chat
from tabmate_llm_worker.model.endpoints import Hosted, Local
from tabmate_llm_worker.model.lone_tags import LoneTags
from tabmate_llm_worker.policy import Policy, policy_for
from tabmate_llm_worker.preparation import Preparer
from tabmate_llm_worker.read_ahead import ReadAhead
from tabmate_llm_worker.search.task_set import TaskSet
from tabmate_llm_worker.summary import Summariser
from tabmate_llm_worker.toolbox import Toolbox
from tabmate_llm_worker.tools.mcp_servers import open_mcp_servers
from tabmate_llm_worker.tools.muting import mute_tool
from tabmate_llm_worker.tools.team import team_tools
from tabmate_llm_worker.tools.tool import Tool
from tabmate_llm_worker.tools.traces import trace_tool
from tabmate_llm_worker.traces.lookup import TraceLookup

if TYPE_CHECKING:
    from tabmate_llm_worker.knowledge.library import Knowledge
    from tabmate_llm_worker.memory import Memories
    from tabmate_llm_worker.traces.follow_ups import FollowUps

log = structlog.get_logger()


@asynccontextmanager
async def open_worker(settings: Settings, redis: Redis, keys: Keys) -> AsyncIterator[Worker]:
    provider = settings.provider
    log.info("Model chosen.", provider=provider.kind if provider else "local", model=provider and provider.models[0])
    if (settings.supabase_url or settings.supabase_service_key) and not settings.memory_database_url:
        log.warning("The SUPABASE settings are not used. Put the project's Postgres address in MEMORY_DATABASE_URL.")

    async with open_agent(settings, redis, keys) as agent:
        worker = Worker(redis, keys, "questions", settings.worker_capacity or agent.chat.profile.capacity)
        worker.handle(Question, agent.answer, keep=agent.keep, on_cut_short=tell_of_calls)
        worker.handle(Summarise, Summariser(agent.chat, agent.sessions, agent.window, redis, keys).summarise)
        handle_memory_jobs(worker, agent.memories)
        handle_knowledge_jobs(worker, agent.preparer.knowledge)
        if agent.read_ahead:
            agent.read_ahead.start(agent.preparer.foresee_first)
        yield worker


@asynccontextmanager
async def open_agent(
    settings: Settings, redis: Redis, keys: Keys, mcp_stderr: TextIO | None = None
) -> AsyncIterator[Agent]:
    folder = load_agent_folder(settings)
    provider = settings.provider
    async with AsyncExitStack() as stack:
        source = Hosted(provider) if provider else Local(redis, keys)
        await stack.enter_async_context(source.client)
        chat = Chat(source, settings, ProviderHealth(redis, keys), LoneTags(redis, keys))
        sessions = Sessions(redis, keys)
        window = Window(settings.max_history, min(settings.history_tokens, chat.profile.history_tokens))

        servers = await stack.enter_async_context(open_mcp_servers(folder.path, mcp_stderr))
        traces = TraceLookup(redis, keys)
        policy = policy_for(chat.profile)
        memories, knowledge, follow_ups, built_in_tools = await stack.enter_async_context(
            _open_searches(settings, folder.path, redis, keys, policy, chat.profile.tool_output_characters)
        )
        toolbox = Toolbox(
            policy, team_tools(folder.path), servers, trace_tool(traces), built_in_tools, [mute_tool(traces)]
        )
        tasks = await stack.enter_async_context(TaskSet())

        yield Agent(
            settings=settings,
            folder=folder,
            chat=chat,
            policy=policy,
            window=window,
            preparer=Preparer(folder.prompt, chat.profile, policy, window, traces, memories, knowledge),
            toolbox=toolbox,
            read_ahead=None if provider else ReadAhead(chat, toolbox, tasks),
            memories=memories,
            follow_ups=follow_ups,
            sessions=sessions,
            approvals=ApprovalStore(redis, keys),
            late_calls=LateCalls(redis, keys, tasks),
            bus=Bus(redis, keys),
            redis=redis,
            keys=keys,
        )


@asynccontextmanager
async def _open_searches(
    settings: Settings, agent_folder: Path, redis: Redis, keys: Keys, policy: Policy, tool_output_characters: int
) -> AsyncIterator[tuple["Memories | None", "Knowledge | None", "FollowUps | None", list[Tool]]]:
    """All that uses the embedder, with its tools. Each is imported only if used, since numpy is 30 MB."""
    documents = knowledge_folder(agent_folder)
    if policy.explains_findings and not (settings.memory_enabled or documents):
        yield None, None, None, []
        return
    from tabmate_llm_worker.search.embeddings import open_embeddings

    async with open_embeddings(settings) as embeddings, AsyncExitStack() as stack:
        memories = knowledge = follow_ups = None
        tools = []
        if settings.memory_enabled:
            from tabmate_llm_worker.memory import open_memories
            from tabmate_llm_worker.memory.tool import memory_tool

            memories = await stack.enter_async_context(open_memories(settings, redis, keys, embeddings))
            tools.append(memory_tool(memories))
        if documents:
            from tabmate_llm_worker.knowledge.library import open_knowledge
            from tabmate_llm_worker.knowledge.tool import knowledge_tool

            knowledge = await stack.enter_async_context(open_knowledge(documents, redis, keys, embeddings))
            tools.append(knowledge_tool(knowledge, tool_output_characters))
        if not policy.explains_findings:
            from tabmate_llm_worker.policy.intents import Intents
            from tabmate_llm_worker.traces.follow_ups import FollowUps

            follow_ups = FollowUps(Intents(embeddings), TraceLookup(redis, keys), has_documents=bool(documents))
            await stack.enter_async_context(running(follow_ups.intents.learn()))
        yield memories, knowledge, follow_ups, tools
