"""Memories that release 0.1.0 stored, in both stores."""

import pytest

from tests.support import last_release


@pytest.fixture(params=["redis", "postgres"])
def database(request):
    return request.getfixturevalue("empty_database") if request.param == "postgres" else ""


@pytest.mark.skipif(not last_release.is_available(), reason="needs the project's git history")
async def test_what_the_last_release_stored_is_read_and_forgotten(
    processes, provider, start_worker, database, tmp_path
):
    settings = {"memory_enabled": True, "memory_database_url": database}
    settings["pythonpath"] = last_release.unpack(tmp_path / "release")
    processes.workers(**settings)
    old = processes.gateway(**settings).client
    provider.queue("Noted.", "Biscuit.", "Twice a day.")
    for question in ["My dog is called Biscuit", "What is my dog called?", "How often is a dog fed?"]:
        await old.ask(await old.session(), question)
    fed, asked, said = (await old.get("/memories")).json["memories"]

    new = await start_worker(memory_database_url=database)

    assert [one.model_dump(mode="json") for one in await new.page("local", 10)] == [fed, asked, said]
    assert [one.id for one in await new.forget("local", said["id"])] == [asked["id"]]
    await new.remember_exchange("local", "added", "I keep bees.", "Good.")
    assert [one.id for one in await new.page("local", 10)] == ["added", fed["id"]]
