import pytest
from playwright.async_api import expect


@pytest.fixture
def console(copilot, page):
    """`await console(*services, **settings)` starts a copilot and opens its console."""

    async def open_console(*services, **settings):
        client = await copilot(*services, **settings)
        await page.goto(client.url)
        await expect(page.locator("main:visible, #gate:visible")).to_be_visible()
        return client

    return open_console
