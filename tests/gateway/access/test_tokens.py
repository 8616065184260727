import asyncio
import base64
import hmac
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.errors import NotSignedIn, Unavailable
from tabmate.runtime.settings import Settings
from tabmate_gateway.access.openid import OpenIdProvider
from tabmate_gateway.access.sign_in import SignIn
from tabmate_gateway.access.tokens import CLOCK_SKEW_SECONDS
from tests.support.openid_provider import CLIENT, jwk, private_key, serve_provider
from tests.support.waiting import eventually

TENANT = "11111111-2222-3333-4444-555555555555"
ENTRA_V1, ENTRA_V2 = f"https://sts.windows.net/{TENANT}/", f"https://login.microsoftonline.com/{TENANT}/v2.0"


async def user_id(sign_in, bearer):
    return (await sign_in.caller(bearer)).id


@pytest.fixture
def provider():
    with serve_provider() as provider:
        yield provider


def sign_in_with(provider, **more):
    return SignIn(Settings(openid_url=provider.url, openid_client_id=CLIENT, **more))


@pytest.fixture
async def sign_in(provider):
    async with sign_in_with(provider) as sign_in:
        await user_id(sign_in, provider.token())
        yield sign_in


async def accepts(sign_in, token):
    try:
        return bool(await user_id(sign_in, token))
    except NotSignedIn:
        return False


def b64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


async def test_a_user_is_a_subject_and_never_an_email_address(sign_in, provider):
    ana = await user_id(sign_in, provider.token("ana", email="ana@example.com"))
    assert await user_id(sign_in, provider.token("ana", email="renamed@example.com")) == ana
    assert await user_id(sign_in, provider.token("bo", email="ana@example.com")) != ana


async def test_oktas_token_names_its_client_in_cid(sign_in, provider):
    assert await accepts(sign_in, provider.token(aud="api://default", azp=None, cid=CLIENT))
    assert not await accepts(sign_in, provider.token(aud="api://default", azp=None, cid="another"))


async def test_auth0s_roles_are_under_an_address(sign_in, provider):
    claims = {"https://example.com/roles": ["support"], "https://example.com/teams": ["admin"]}
    assert (await sign_in.caller(provider.token(**claims))).roles == {"support"}


async def test_the_same_subject_at_another_provider_is_another_user(sign_in, provider):
    with serve_provider() as other:
        async with sign_in_with(other) as other_sign_in:
            assert await user_id(other_sign_in, other.token("ana")) != await user_id(sign_in, provider.token("ana"))


async def test_no_subject_can_pose_as_another_kind_of_user_or_reach_another_key(provider):
    async with sign_in_with(provider, api_keys="ci:secret") as sign_in:
        users = [
            await user_id(sign_in, provider.token(sub)) for sub in ("local", "ci", "key-ci", "a:memories:*", "\ud800")
        ]
        users += ["local", await user_id(sign_in, "secret")]
    assert len(set(users)) == len(users)
    assert all(user.replace("-", "").isalnum() for user in users)


@pytest.mark.parametrize(
    ("audience", "claims", "accepted"),
    [
        (None, {"aud": "account", "azp": CLIENT}, True),
        (None, {"aud": None, "azp": CLIENT}, True),
        (None, {"aud": CLIENT, "azp": None}, True),
        (None, {"aud": ["account", CLIENT], "azp": "other"}, True),
        (None, {"aud": "api://copilot", "azp": None, "appid": CLIENT}, True),
        (None, {"aud": "account", "azp": "other"}, False),
        (None, {"aud": f"not-{CLIENT}", "azp": None}, False),
        (None, {"aud": None, "azp": None}, False),
        (None, {"aud": {CLIENT: 1}, "azp": [CLIENT]}, False),
        ("api://copilot", {"aud": "api://copilot", "azp": "other"}, True),
        ("api://copilot", {"aud": ["account", "api://copilot"]}, True),
        ("api://copilot", {"aud": "api://copilot-2"}, False),
        ("api://copilot", {"aud": CLIENT, "azp": CLIENT, "appid": CLIENT}, False),
    ],
)
async def test_a_token_must_be_meant_for_this_copilot(provider, audience, claims, accepted):
    async with sign_in_with(provider, openid_audience=audience) as sign_in:
        assert await accepts(sign_in, provider.token(**claims)) == accepted


async def test_a_token_needs_its_issuer_a_subject_and_a_current_lifetime(sign_in, provider):
    wrong = [{"iss": value} for value in (None, f"{provider.url}-2", provider.url[:-1], [provider.url], ENTRA_V1)]
    wrong += [{"sub": None}, {"sub": ""}, {"sub": 7}, {"exp": None}, {"exp": "never"}, {"exp": [1]}]
    wrong += [{"nbf": time.time() + 60}]
    assert [claims for claims in wrong if await accepts(sign_in, provider.token(**claims))] == []


async def test_an_expired_token_is_told_so(sign_in, provider):
    with pytest.raises(NotSignedIn, match="expired"):
        await user_id(sign_in, provider.token(exp=time.time() - 10))


async def test_a_token_that_is_in_use_is_refused_once_it_has_expired(sign_in, provider):
    token = provider.token(exp=time.time() - CLOCK_SKEW_SECONDS + 1.2)

    async def is_refused():
        return not await accepts(sign_in, token)

    await eventually(is_refused)


async def test_a_provider_whose_clock_is_a_little_ahead_is_believed(sign_in, provider):
    assert await accepts(sign_in, provider.token(iat=time.time() + 30, nbf=time.time() + 3))


async def test_only_the_providers_private_key_makes_a_token(sign_in, provider):
    _, claims, signature = provider.token().split(".")
    pem = private_key("first")[0].public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    symmetric = b64(b'{"alg":"HS256","kid":"first"}') + f".{claims}"
    forged = {
        "unsigned": b64(b'{"alg":"none","kid":"first"}') + f".{claims}.",
        "public key as a secret": f"{symmetric}.{b64(hmac.digest(pem, symmetric.encode(), 'sha256'))}",
        "other claims": provider.token("bo").rsplit(".", 1)[0] + f".{signature}",
        "other key": provider.token(key="second", header={"kid": "first"}),
        "other type of key": provider.token(key="ec", header={"kid": "first"}),
        "key in the header": provider.token(key="second", header={"jwk": jwk("second")}),
    }
    assert [name for name, token in forged.items() if await accepts(sign_in, token)] == []


async def test_only_asymmetric_signing_keys_are_taken_from_the_key_set(provider):
    secret = b"s" * 32
    provider.keys += [jwk("second", use="enc"), {"kty": "oct", "kid": "shared", "k": b64(secret)}, {"kty": "new"}]
    provider.keys += [jwk("second", n=5), jwk("second", n="AA"), jwk("ec", crv=[]), jwk("ec", alg={}), {}]
    claims = jwt.decode(provider.token(), options={"verify_signature": False})
    async with sign_in_with(provider) as sign_in:
        assert await accepts(sign_in, provider.token())
        assert not await accepts(sign_in, provider.token(key="second"))
        assert not await accepts(sign_in, jwt.encode(claims, secret, "HS256", {"kid": "shared"}))


@pytest.mark.parametrize("how", [{"key": "ec"}, {"key": "ed"}, {"algorithm": "PS256"}, {"key": "ed", "header": {}}])
async def test_every_family_of_asymmetric_algorithms_verifies(provider, how):
    provider.keys += [jwk("ec"), jwk("ed")]
    async with sign_in_with(provider) as sign_in:
        assert await accepts(sign_in, provider.token(**how))


def test_any_malformed_token_is_refused_as_not_signed_in(provider):
    values = st.sampled_from(["RS256", "ES256", "first", "", None, False, 1, [], ["b64"], {}])
    headers = st.dictionaries(st.sampled_from(["alg", "kid", "crit", "b64", "typ"]), values) | values
    shaped = st.builds(
        lambda head, rest: f"{b64(json.dumps(head).encode())}.{b64(rest)}.{b64(rest)}", headers, st.binary()
    )
    deep = st.just(b64(b"[" * 5000) + ".e30.AA")

    with asyncio.Runner() as runner:
        sign_in = sign_in_with(provider)

        @settings(derandomize=True, max_examples=200, deadline=None, database=None)
        @given(st.text() | shaped | deep)
        def refused(token):
            assert not runner.run(accepts(sign_in, token))

        refused()


async def test_keycloak_in_docker_is_one_provider_under_two_addresses(provider):
    provider.advertised_url = browser_url = f"{provider.url}-as-the-browser-sees-it".replace("http:", "https:")
    async with sign_in_with(provider, manifest_openid_url=browser_url) as sign_in:
        assert await user_id(sign_in, provider.token(iss=browser_url)) == await user_id(sign_in, provider.token())


@pytest.mark.parametrize("authority", [ENTRA_V1, ENTRA_V2])
async def test_entra_id_tokens_of_both_versions_are_one_user_of_one_tenant(provider, authority):
    provider.issuer = authority
    v1 = {"iss": ENTRA_V1, "ver": "1.0", "aud": "api://copilot", "azp": None, "appid": CLIENT}
    v2 = {"iss": ENTRA_V2, "ver": "2.0", "aud": "the-api's-id", "azp": CLIENT}
    async with sign_in_with(provider) as sign_in:
        assert await user_id(sign_in, provider.token(**v1)) == await user_id(sign_in, provider.token(**v2))
        for claims in (v1, v2):
            assert not await accepts(sign_in, provider.token(**claims | {"iss": claims["iss"].replace("1111", "9999")}))


async def test_keys_are_fetched_once_for_many_tokens(provider):
    async with sign_in_with(provider) as sign_in:
        await eventually(lambda: provider.discoveries)
        await asyncio.gather(*(user_id(sign_in, provider.token(str(n))) for n in range(20)))
    assert provider.discoveries == 1


@pytest.mark.parametrize("key_id", ["second", "first"])
async def test_a_new_key_is_honoured_at_once_and_the_one_it_replaced_no_longer(provider, key_id):
    async with sign_in_with(provider) as sign_in:
        await eventually(lambda: provider.discoveries)
        await user_id(sign_in, provider.token())
        provider.keys = [jwk("second", kid=key_id)]
        token = provider.token(key="second", header={"kid": key_id})
        assert all(await asyncio.gather(*(accepts(sign_in, token) for _ in range(5))))
        assert not await accepts(sign_in, provider.token())


async def test_unknown_keys_cannot_make_the_gateway_flood_the_provider(sign_in, provider):
    tokens = [provider.token(key="ec", header={"kid": str(n)}) for n in range(50)]
    before = provider.discoveries
    assert not any([await accepts(sign_in, token) for token in tokens])
    assert provider.discoveries - before <= 2


@pytest.mark.parametrize("outage", [(503, "down"), (200, "<html>"), (200, '{"issuer": "x", "jwks_uri": ""}')])
async def test_keys_outlast_an_outage(provider, outage):
    followed = OpenIdProvider(provider.url, None, refresh=0.01)
    async with followed.followed():
        await eventually(lambda: followed.keys)
        provider.outage, before = outage, provider.discoveries
        await eventually(lambda: provider.discoveries > before + 2)
        assert [key.key_id for key in followed.keys] == ["first"]
        assert followed.signs_as(provider.url)


async def test_a_withdrawn_key_is_dropped_though_no_token_asks_for_a_new_one(provider):
    followed = OpenIdProvider(provider.url, None, refresh=0.01)
    async with followed.followed():
        await eventually(lambda: followed.keys)
        provider.keys = [jwk("second")]
        await eventually(lambda: [key.key_id for key in followed.keys] == ["second"])


async def test_while_the_provider_has_never_answered_tokens_must_wait_and_api_keys_work(provider):
    provider.outage = (503, "starting")
    async with sign_in_with(provider, api_keys="ci:secret") as sign_in:
        with pytest.raises(Unavailable, match="sign-in provider"):
            await user_id(sign_in, provider.token())
        assert await user_id(sign_in, "secret") == "key-ci"
        assert not await accepts(sign_in, "not a token")


async def test_a_provider_that_starts_after_the_gateway_is_found(provider):
    provider.outage = (503, "starting")
    followed = OpenIdProvider(provider.url, None, cooldown=0.01)
    async with followed.followed():
        await eventually(lambda: provider.discoveries)
        provider.outage = None
        await eventually(lambda: followed.keys)


async def test_a_span_names_its_user_by_subject_or_by_user_id(provider):
    async with sign_in_with(provider, api_keys="ci:secret") as sign_in:
        ana = await user_id(sign_in, provider.token("ana"))
    assert [sign_in.users.named(name) for name in ("ana", ana, "key-ci", "")] == [ana, ana, "key-ci", None]
    assert sign_in.users.key_holders == {"key-ci"}
