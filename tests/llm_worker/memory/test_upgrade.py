"""Memories that the last release stored, in both stores, with its worker still running beside this one's."""

import pytest

from tests.support import last_release


@pytest.fixture(params=["redis", "postgres"])
def database(request):
    return request.getfixturevalue("empty_database") if request.param == "postgres" else ""


@pytest.mark.skipif(not last_release.is_available(), reason="needs the project's git history")
async def test_what_the_last_release_stored_is_read_and_forgotten_and_it_reads_what_is_added(
    processes, provider, start_worker, database, tmp_path, copilot
):
    settings = {"memory_enabled": True, "memory_database_url": database}
    processes.workers(pythonpath=last_release.unpack(tmp_path / "release"), **settings)
    old = await copilot("gateway")
    provider.queue("Noted.", "Biscuit.", "Twice a day.")
    for question in ["My dog is called Biscuit", "What is my dog called?", "How often is a dog fed?"]:
        await old.ask(await old.session(), question)
    fed, asked, said = (await old.get("/memories")).json["memories"]

    new = await start_worker(memory_database_url=database)

    assert [one.model_dump(mode="json") for one in await new.page("local", 10)] == [fed, asked, said]
    assert [one.id for one in await new.forget("local", said["id"])] == [asked["id"]]
    await new.remember_exchange("local", "added", "I keep bees.", "Good.")
    assert (await old.post("/memories", {"memories": [{"text": "I keep goats."}]})).status == 201
    assert [one["id"] for one in (await old.get("/memories")).json["memories"]][1:] == ["added", fed["id"]]
    assert (await old.delete("/memories/added")).json == {}
