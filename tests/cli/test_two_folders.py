"""Two agent folders on one Redis."""

from tabmate.runtime.settings import Settings
from tabmate.stores.running_folders import RunningFolder
from tests.support.commands import run


async def test_another_folder_is_refused_while_one_runs_but_a_changed_one_is_not(agent_dir, redis, keys, processes):
    def folder(name=keys.prefix, **manifest):
        return RunningFolder(redis, Settings(agent_dir=agent_dir(**manifest), agent_name=name))

    [worker] = processes.workers(agent_dir=agent_dir(id="shop"))
    async with folder(id="shop", tools="# changed").held(), folder(f"{keys.prefix}-blog", id="blog").held():
        pass

    code, said = run(processes, "serve", "llm-worker", agent_dir=agent_dir(id="blog"))
    assert (code, "an AGENT_NAME of its own" in said, "Traceback" in said) == (2, True, False)

    worker.terminate()
    worker.wait()
    await folder(id="blog").check()
