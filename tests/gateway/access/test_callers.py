"""Who a caller is, and what they may do."""

from dataclasses import replace

import pytest
from pydantic import ValidationError

from tabmate.runtime.settings import Settings
from tabmate_gateway.access.limits import SESSIONS_PER_USER
from tabmate_gateway.access.sign_in import SignIn
from tests.support.openid_provider import CLIENT, serve_provider

VERIFIED = {"email": "Ana@example.com", "email_verified": True}


@pytest.fixture(scope="module")
def identity():
    with serve_provider() as running:
        yield running


async def person(identity, claims, **settings):
    async with SignIn(Settings(openid_url=identity.url, openid_client_id=CLIENT, **settings)) as sign_in:
        return await sign_in.caller(identity.token(**claims))


async def test_a_person_has_the_name_email_and_roles_of_their_token(identity):
    claims = {"name": "Ana", "roles": ["lead", 7], "realm_access": {"roles": ["tester"]}, "resource_access": "odd"}
    ana = await person(identity, claims | VERIFIED)
    assert (ana.name, ana.email, ana.roles) == ("Ana", "Ana@example.com", {"lead", "tester"})
    assert (await person(identity, {}, maintainers=ana.id)).is_maintainer


@pytest.mark.parametrize(
    ("maintainers", "claims", "expected"),
    [
        ("", VERIFIED, False),
        ("*", {}, True),
        ("bo@example.com, ana@Example.com", VERIFIED, True),
        ("ana@example.com", {"email": "ana@example.com"}, False),
        ("ana@example.com", {"email": "ana@example.com", "email_verified": "false"}, False),
        ("ana@example.com,key-ci,role:lead", {"sub": "ana@example.com"}, False),
        ("ana@example.com,key-ci,role:lead", {"sub": "key-ci"}, False),
        ("ana", {"sub": "ana"}, True),
        ("role:lead", {"roles": ["lead"]}, True),
        ("role:lead", {"resource_access": {CLIENT: {"roles": ["lead"]}}}, True),
        ("role:lead", {"resource_access": {"another-app": {"roles": ["lead"]}}}, False),
    ],
)
async def test_who_is_a_maintainer(identity, maintainers, claims, expected):
    assert (await person(identity, claims, maintainers=maintainers)).is_maintainer is expected


async def test_the_local_user_is_a_maintainer_and_a_key_only_if_it_is_named_and_may_see_problems():
    keys = {"api_keys": "ci:1,bot:2,other:3", "api_key_scopes": "bot:chat", "maintainers": "key-ci,key-bot"}
    callers = [await SignIn(Settings(**keys)).caller(secret) for secret in "123"]
    assert [caller.is_maintainer for caller in callers] == [True, False, False]
    assert (await SignIn(Settings()).caller(None)).is_maintainer


async def test_a_narrowed_key_is_refused_everything_else(copilot):
    scopes = "collector:export, both = Metrics + chat"
    client = await copilot("interactions", api_keys="collector:1,both:2,wide:3", api_key_scopes=scopes)

    async def statuses(secret):
        holder = replace(client, token=secret)
        asked = holder.post("/v1/traces", {"resourceSpans": []}), holder.get("/metrics"), holder.post("/sessions")
        return [(await response).status for response in asked]

    assert [await statuses(secret) for secret in "123"] == [[200, 403, 403], [403, 200, 201], [200, 200, 201]]


@pytest.mark.parametrize("scopes", ["ci", "ci:", "ci:everything", "cl:chat", "ci:chat,metrics"])
def test_a_mistake_in_the_scopes_is_refused_since_it_could_leave_a_key_wide_open(scopes):
    with pytest.raises(ValidationError):
        Settings(api_keys="ci:secret", api_key_scopes=scopes)


async def test_past_the_bound_a_user_loses_the_session_that_has_gone_unused_for_the_longest(copilot):
    client = await copilot("gateway", api_keys="ana:1,bo:2")
    ana, bo = replace(client, token="1"), replace(client, token="2")
    his = await bo.session()
    used, unused, third, *_ = [await ana.session() for _ in range(SESSIONS_PER_USER)]
    await ana.post(f"/sessions/{used}/questions", {"question": ""})

    await ana.session()

    assert [(await ana.get(f"/sessions/{id}")).status for id in (used, unused, third)] == [200, 404, 200]
    assert (await bo.get(f"/sessions/{his}")).status == 200
