import subprocess
import sys

import pytest

from tabmate.errors import NotSignedIn, SetupError
from tabmate.runtime.ports import claimable_port
from tabmate.runtime.settings import Settings, load_settings
from tabmate_gateway.access.exposure import check_exposure, published_host
from tabmate_gateway.access.sign_in import SignIn


async def user_id(sign_in, bearer):
    return (await sign_in.caller(bearer)).id


@pytest.mark.parametrize("bearer", [None, "", "anything"])
async def test_without_sign_in_everyone_is_one_user_and_a_token_is_ignored(bearer):
    sign_in = SignIn(Settings())
    assert await user_id(sign_in, bearer) == sign_in.users.named("ana") == "local"


async def test_an_api_key_is_its_name_so_a_new_key_keeps_the_user():
    before, after = SignIn(Settings(api_keys="ci:old,local:other")), SignIn(Settings(api_keys="ci:new"))
    assert await user_id(before, "old") == await user_id(after, "new") == "key-ci"
    assert await user_id(before, "other") == "key-local"


async def test_a_keys_name_cannot_reach_into_a_redis_key():
    assert await user_id(SignIn(Settings(api_keys={"a:b *": "secret"})), "secret") == "key-a%3Ab%20%2A"


@pytest.mark.parametrize("bearer", [None, "", "ci", "ci:secret", "secre", "secret2", "SECRET", "sécret"])
async def test_only_the_whole_key_signs_in(bearer):
    with pytest.raises(NotSignedIn):
        await user_id(SignIn(Settings(api_keys="ci:secret")), bearer)


@pytest.mark.parametrize("written", ["c2VjcmV0", "c2VjcmV0IQ==", "c2VjcmV0ISE=", "ci:", "ci:a,ci:b", "ci:a,bot:a"])
def test_a_key_without_a_name_of_its_own_stops_the_start(written, monkeypatch):
    monkeypatch.setenv("API_KEYS", written)
    with pytest.raises(SetupError, match="API_KEYS: must look like name:key"):
        load_settings()


async def test_a_key_may_be_base64():
    assert await user_id(SignIn(Settings(api_keys="ci:c2Vj/mV0+Q==, bot = c2VjcmV0ISE=")), "c2Vj/mV0+Q==") == "key-ci"


def test_with_only_api_keys_a_span_names_a_key_or_nobody():
    sign_in = SignIn(Settings(api_keys="ci:secret"))
    assert [sign_in.users.named(name) for name in ("ci", "key-ci", "ana", "local")] == ["key-ci", "key-ci", None, None]


def test_what_is_switched_off_is_not_even_imported():
    program = """
import sys
from tabmate.runtime.settings import Settings
from tabmate_gateway.access.limits import Limits
from tabmate_gateway.access.sign_in import SignIn
SignIn(Settings()), Limits(Settings(), None, None)
print(*{"jwt", "limits"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "copilot.example", "localhost.example"])
def test_listening_beyond_loopback_needs_sign_in_or_an_explicit_choice(host):
    with pytest.raises(SetupError, match="ALLOW_ANONYMOUS"):
        check_exposure(Settings(), host)
    check_exposure(Settings(allow_anonymous=True), host)
    check_exposure(Settings(api_keys="ci:secret"), host)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1", "[::1]", "localhost"])
def test_loopback_needs_no_sign_in(host):
    assert check_exposure(Settings(), host) is None


@pytest.mark.parametrize(
    ("mapping", "host"),
    [
        ("8000", ""),
        ("80:8000", ""),
        ("0.0.0.0:80:8000", "0.0.0.0"),
        ("[::1]:80:8000", "[::1]"),
        ("127.0.0.1::8000", "127.0.0.1"),
    ],
)
def test_a_containers_address_is_the_one_that_its_port_is_published_on(mapping, host):
    assert published_host(mapping) == host


def test_the_start_says_that_without_sign_in_everyone_is_one_user(processes):
    logs = [processes.gateway(**settings).log.read_text() for settings in ({}, {"api_keys": "ci:secret"})]
    assert ["one user" in log for log in logs] == [True, False]


@pytest.mark.parametrize("command", [("serve", "gateway"), ("up",)], ids=" ".join)
def test_the_command_stops_rather_than_listen_beyond_loopback_with_no_sign_in(processes, tmp_path, command):
    address = "--host", "0.0.0.0", "--port", str(claimable_port("127.0.0.1", 0))
    process = processes.start(sys.executable, "-m", "tabmate_cli", *command, *address, data_dir=tmp_path)
    assert process.wait(60) != 0
    assert "set ALLOW_ANONYMOUS=true" in process.log.read_text()
    assert "started" not in process.log.read_text()
