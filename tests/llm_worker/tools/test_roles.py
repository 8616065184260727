"""A tool knows who asks, and one that is limited to roles does not exist for anybody else."""

from dataclasses import replace

import pytest

from tests.support.openid_provider import CLIENT, serve_provider
from tests.support.provider import calls

TOOLS = """
from tabmate import Context, tool

@tool(roles=["support", "admin"])
def whoami(context: Context) -> str:
    return f"{context.name} {context.email} {sorted(context.roles)}"

@tool(roles="support", confirm=True)
def unpublish() -> str:
    return "unpublished"
"""


@pytest.fixture
async def person(copilot, agent_dir):
    """`person(**claims)` is a client that has signed in with them."""
    folder = agent_dir(TOOLS, prompts=[{"name": "Who", "text": "who am I", "tool": "whoami"}])
    with serve_provider() as identity:
        nobody = await copilot(openid_url=identity.url, openid_client_id=CLIENT, agent_dir=folder)
        yield lambda **claims: replace(nobody, token=identity.token(**claims))


async def test_the_context_has_the_name_the_email_and_the_roles(person, provider):
    ana = person(name="Ana", email="ana@example.com", email_verified=True, roles=["admin", "dev"])
    provider.queue(calls(("whoami", {})), "Hello.")

    await ana.ask(await ana.session(), "Who?")

    assert "Ana ana@example.com ['admin', 'dev']" in provider.requests[1].text


async def test_without_the_role_it_is_neither_offered_nor_run(person, provider):
    bo = person(sub="bo", roles=["s", "dev"])
    session = await bo.session()
    provider.queue(calls(("whoami", {})), "I cannot.")

    await bo.ask(session, "Who?")
    bound = await bo.ask(session, "who am I")

    assert provider.requests[0].tools == ["clock", "plan"]
    assert "There is no tool whoami" in provider.requests[1].text
    assert "not available to you" in bound.text


async def test_a_role_that_is_lost_before_the_yes_counts(person, provider):
    before, after = person(roles=["support"]), person(roles=[])
    session = await before.session()
    provider.queue(calls(("unpublish", {})), "I cannot.")

    await before.ask(session, "Take it down")
    await after.ask(session, "yes")

    assert "There is no tool unpublish" in provider.requests[1].text
