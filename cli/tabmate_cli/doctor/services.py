"""What the services read as they start: the gateway's settings, the agent folder and the sign-in provider."""

import shutil
from collections.abc import AsyncIterator
from contextlib import suppress

from redis.exceptions import RedisError

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.runtime.connection import connect, private_url
from tabmate.runtime.settings import Settings
from tabmate.runtime.telemetry import configure_tracing
from tabmate.stores.exports import EXPLANATIONS, Exports
from tabmate.stores.keys import Keys
from tabmate_cli.doctor.approvals import check_server, describe_team_tools
from tabmate_cli.doctor.findings import Finding, fault, note, ok, place, warnings_logged
from tabmate_gateway.access.openid import OpenIdProvider
from tabmate_gateway.app import create_app
from tabmate_llm_worker.tools.mcp_config import ServerConfig, read_servers
from tabmate_llm_worker.tools.team import team_tools

_SHORTEST_KEY = 16


async def check_gateway(settings: Settings) -> AsyncIterator[Finding]:
    """Some values, such as a rate limit, are understood only by the part that uses them."""
    if (settings.supabase_url or settings.supabase_service_key) and not settings.memory_database_url:
        yield note("The SUPABASE settings are not used. Put the project's Postgres address in MEMORY_DATABASE_URL.")
    configure_tracing("doctor")
    create_app(settings.model_copy(update={"agent_dir": None, "redis_url": None}))  # those have checks of their own


async def check_exports(settings: Settings) -> AsyncIterator[Finding]:
    if settings.redis_url or private_url(settings.data_dir):
        with suppress(RedisError):  # Redis has a check of its own
            async with connect(settings) as redis:
                if await Exports(redis, Keys(settings.agent_name)).was_sent_grpc():
                    yield note(f"In the last ten minutes spans were lost. {EXPLANATIONS['grpc']}")


async def check_agent(settings: Settings) -> AsyncIterator[Finding]:
    folder = load_agent_folder(settings)
    yield ok(f"{folder.manifest.name}, from {settings.agent_dir or 'the package. `tabmate init` writes your own'}.")
    for warning in folder.warnings:
        yield note(warning)
    if tools := team_tools(folder.path):
        yield ok(f"tools.py offers {', '.join(tool.name for tool in tools)}.")
        yield describe_team_tools(tools)
    elif (folder.path / "tools.py").is_file():
        yield note("tools.py offers no tool. Mark each with @tool.")
    for name, server in read_servers(folder.path / "mcp.json").items():
        command = server.command
        if command and not _is_installed(command, server):
            yield fault(f"mcp.json, server {name}: there is no program {command}. Install it, or give its full path.")
        else:
            for finding in await check_server(name, server):
                yield finding


def _is_installed(command: str, server: ServerConfig) -> bool:
    program = server.cwd / command if "/" in command else command
    return shutil.which(program, path=server.env.get("PATH")) is not None


async def check_sign_in(settings: Settings) -> AsyncIterator[Finding]:
    if not settings.sign_in:
        if settings.allow_anonymous:
            yield note("Off, with ALLOW_ANONYMOUS: whoever reaches the gateway can use it. Set OPENID_URL or API_KEYS.")
        else:
            yield ok("Off, so the gateway listens on loopback only.")
    if settings.api_keys:
        yield ok(f"API keys for {', '.join(settings.api_keys)}.")
    for name, key in settings.api_keys.items():
        if len(key) < _SHORTEST_KEY:
            yield note(f"The API key of {name} is short enough to guess. `openssl rand -hex 24` makes a good one.")
    if settings.openid_url:
        yield await _openid(settings.openid_url, settings.manifest_openid_url)
    elif settings.manifest_openid_url or settings.openid_client_id:
        yield note("Nobody is asked to sign in with OpenID until OPENID_URL is set.")


async def _openid(url: str, browser_url: str | None) -> Finding:
    provider = OpenIdProvider(url, browser_url)
    with warnings_logged() as complaints:
        await provider.refetch_keys()
    if not provider.keys:
        return fault(
            f"{' '.join(complaints)} Start the provider, or set OPENID_URL to its issuer: "
            "the address without /.well-known/openid-configuration. To do without sign-in, remove the setting."
        )
    return fault(" ".join(complaints)) if complaints else ok(f"{place(url)} publishes its signing keys.")
