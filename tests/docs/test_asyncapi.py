import json
from pathlib import Path

import jsonschema

from scripts.asyncapi import document
from tests.support.provider import calls
from tests.support.waiting import eventually

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs" / "asyncapi.json").read_bytes())


def check(message, channel):
    """Raises unless the message is exactly one of the channel's."""
    names = PUBLISHED["channels"][channel]["messages"]
    payloads = [PUBLISHED["components"]["messages"][name]["payload"] for name in names]
    jsonschema.Draft7Validator({"oneOf": payloads, "components": PUBLISHED["components"]}).validate(json.loads(message))


def test_the_published_contracts_are_the_codes():
    assert document() == PUBLISHED, "run `make contracts`"


async def test_real_traffic_is_where_and_what_the_contracts_say(copilot, provider, redis, keys):
    client, address = await copilot(), {name: one["address"] for name, one in PUBLISHED["channels"].items()}
    provider.queue(calls(("clock", {}), text="One moment."), "It is late.")
    session = await client.session()
    async with redis.pubsub() as listener, redis.monitor() as monitor:
        await listener.psubscribe(address["events"].format(agent=keys.prefix, gateway="*"))
        answer = await client.ask(session, "What time is it?")

        stream = address["questions"].format(agent=keys.prefix)
        while not (command := (await monitor.next_command())["command"]).startswith(f"XADD {stream} "):
            pass
        check(command.partition(f" job {answer.id} __data__ ")[2], "questions")

        lines = []
        while not lines or '"end"' not in lines[-1]:
            message = await eventually(lambda: listener.get_message(ignore_subscribe_messages=True))
            lines += message["data"].decode().splitlines()
    for number, line in enumerate(lines, 1):
        assert line.startswith(f"{answer.id} {number} ")
        check(line.split(" ", 2)[2], "events")
