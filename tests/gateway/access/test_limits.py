import asyncio
from datetime import UTC, datetime

import pytest
from redis.asyncio import Redis

from tabmate.errors import OverLimit, SetupError
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate.stores.usage import record_usage
from tabmate_gateway.access.limits import Limits
from tests.support.waiting import eventually


async def admitted(limits, user="ana"):
    try:
        await limits.admit(user)
    except OverLimit:
        return False
    return True


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"api_keys": "ana:k", "rate_limit": "OFF", "daily_token_budget": "off", "max_running_jobs": "Off"},
        {"api_keys": "ana:k", "rate_limit": "0", "daily_token_budget": 0, "max_running_jobs": 0},
    ],
)
async def test_limits_that_are_off_never_call_redis(settings, keys, tmp_path):
    limits = Limits(Settings(**settings), Redis(unix_socket_path=str(tmp_path / "absent.sock")), keys)
    assert await admitted(limits)
    assert limits.running_cap == 0


async def test_sign_in_brings_default_limits(redis, keys):
    usage = await Limits(Settings(api_keys="ana:k"), redis, keys).usage("ana")
    assert (usage.rate_limit, usage.daily_token_budget, usage.max_running_jobs) == ("60/minute", 2_000_000, 8)


async def test_the_rate_holds_across_gateways_that_are_asked_at_once(redis, keys):
    gateways = [Limits(Settings(rate_limit="5/minute"), redis, keys) for _ in range(3)]
    assert sum(await asyncio.gather(*(admitted(gateway) for gateway in gateways * 10))) == 5


async def test_a_refusal_names_the_rate_and_says_when_to_come_back(redis, keys):
    limits = Limits(Settings(rate_limit="1/hour"), redis, keys)
    await limits.admit("ana")
    with pytest.raises(OverLimit, match=r"limit of 1/hour\. Try again in 60 minutes\.") as refusal:
        await limits.admit("ana")
    assert 3540 < refusal.value.retry_after <= 3600


async def test_refused_requests_do_not_keep_the_window_shut(redis, keys):
    limits = Limits(Settings(rate_limit="1/second"), redis, keys)
    await limits.admit("ana")
    await eventually(lambda: admitted(limits))


async def test_neither_users_nor_copilots_share_a_count(redis, keys):
    settings = Settings(rate_limit="1/minute", daily_token_budget=10)
    limits = Limits(settings, redis, keys)
    await limits.admit("ana")
    await record_usage(redis, keys, "ana", 10)
    assert await admitted(limits, "bo")
    assert await admitted(Limits(settings, redis, Keys(f"{keys.prefix}-other")), "ana")


async def test_a_spent_budget_refuses_until_midnight_utc_and_costs_no_request(redis, keys):
    limits = Limits(Settings(daily_token_budget=1000, rate_limit="5/minute"), redis, keys)
    await record_usage(redis, keys, "ana", 999)
    await limits.admit("ana")
    await record_usage(redis, keys, "ana", 1)
    with pytest.raises(OverLimit, match="budget of 1,000 tokens") as refusal:
        await limits.admit("ana")

    usage = await limits.usage("ana")
    assert (usage.tokens_today, usage.requests_left) == (1000, 4)
    assert f"{usage.resets_at:%H:%M:%S %Z}" == "00:00:00 UTC"
    assert refusal.value.retry_after == pytest.approx((usage.resets_at - datetime.now(UTC)).total_seconds(), abs=30)


async def test_every_count_is_under_the_copilots_prefix_and_expires(redis, keys):
    await Limits(Settings(rate_limit="5/minute"), redis, keys).admit("ana")
    await record_usage(redis, keys, "ana", 5)
    assert [await redis.ttl(key) > 0 for key in await redis.keys(f"{keys.prefix}:*")] == [True] * 3


@pytest.mark.parametrize("written", ["2/minute", "2/Minute", "2 per minute", "2 / 10 minutes", "2/day"])
async def test_a_rate_is_read_as_people_write_it(written, redis, keys):
    limits = Limits(Settings(rate_limit=written), redis, keys)
    assert [await admitted(limits) for _ in range(3)] == [True, True, False]


@pytest.mark.parametrize("written", ["60", "fast", "60/fortnight", "-1/minute", "0/minute", "1/second;9/hour"])
async def test_a_wrong_rate_stops_the_start_and_names_the_setting(written, redis, keys):
    with pytest.raises(SetupError, match="RATE_LIMIT"):
        Limits(Settings(rate_limit=written), redis, keys)
