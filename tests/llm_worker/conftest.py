import pytest


@pytest.fixture
def ask(copilot):
    """`await ask("…", **settings)` puts one question to a new copilot."""

    async def once(question="Hi", **settings):
        client = await copilot(**settings)
        return await client.ask(await client.session(), question)

    return once
