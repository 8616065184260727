import io
import sys

import pytest

from tests.support.openid_provider import serve_provider
from tests.support.provider import refuses
from tests.support.redis_servers import free_port


async def test_the_answer_is_printed_and_cannot_drive_the_terminal(tabmate, copilot, provider):
    client = await copilot()
    provider.queue("Café\x1b[2J\x07 au\n\tlait")
    assert await tabmate("ask", "Hi", "--url", client.url.removeprefix("http://")) == (0, "Café[2J au\n\tlait\n")


async def test_a_question_is_read_from_a_file_as_windows_saves_it(tabmate, copilot, provider, monkeypatch):
    client = await copilot()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("¿Qué tal?".encode("utf-8-sig"))))
    assert (await tabmate("ask", "-", "--url", client.url))[0] == 0
    assert provider.requests[0].text.endswith("¿Qué tal?")
    assert "\ufeff" not in provider.requests[0].text


async def test_with_sign_in_it_needs_a_token_and_says_how_to_give_one(tabmate, copilot):
    url = (await copilot(api_keys="ci:the-right-key")).url
    needs = f"tabmate: {url} needs a token: give --token, or set TABMATE_TOKEN.\n"
    assert await tabmate("ask", "Hi", "--url", url) == (1, needs)
    assert await tabmate("ask", "Hi", "--url", url, "--token", "wrong") == (1, f"tabmate: {url} refused the token.\n")
    assert (await tabmate("ask", "Hi", "--url", url, tabmate_token="the-right-key"))[0] == 0


@pytest.mark.parametrize("key", ["", "the-teams-key"])
async def test_it_has_the_users_memory_unless_a_key_may_be_shared(tabmate, copilot, provider, key):
    url = (await copilot(memory_enabled=True, api_keys=key and f"team:{key}")).url
    for question in ["I keep bees in Lisbon.", "Where do I keep bees?"]:
        assert (await tabmate("ask", question, "--url", url, "--token", key))[0] == 0
    assert ("Lisbon" in provider.requests[1].text) == (not key)


async def test_a_failed_answer_is_a_failed_command(tabmate, copilot, provider):
    client = await copilot()
    provider.queue(refuses(401))
    refused = "tabmate: The model provider refused the copilot's API key.\n"
    assert await tabmate("ask", "Hi", "--url", client.url) == (1, refused)


async def test_a_wrong_address_is_named(tabmate):
    url = f"http://127.0.0.1:{free_port()}"
    nothing = f"tabmate: Nothing answers at {url}. Start Tabmate, or give --url.\n"
    assert await tabmate("ask", "Hi", "--url", url) == (1, nothing)
    with serve_provider() as other:
        stranger = f"tabmate: {other.url} does not answer as Tabmate does. Check --url.\n"
        assert await tabmate("ask", "Hi", "--url", other.url) == (1, stranger)
