"""`kill -9` between the question and the reply, and again in the middle of the approved call."""

from tests.support.provider import calls


async def test_an_approval_outlives_its_worker_and_its_call_is_never_repeated(processes, provider, folder, refunds):
    [first] = processes.workers(agent_dir=folder)
    client = processes.gateway().client
    session = await client.session()
    provider.queue(calls(("refund", {"order": 7})), calls(("refund", {"order": 8, "note": "crash"})), "Check order 8.")
    await client.ask(session, "Refund orders 7 and 8")

    first.kill()
    processes.workers(2, agent_dir=folder)
    assert refunds() == []
    await client.ask(session, "yes")
    assert refunds() == [7]

    cut_off = await client.ask(session, "yes")
    assert refunds() == [7, 8]
    assert cut_off.text.count("Approved") == 1
    assert cut_off.text.endswith("was not run again. It may have taken effect.**\n\nCheck order 8.")
