import asyncio
import subprocess
import sys
from pathlib import Path

import psutil

from tabmate_cli.supervisor import Child, Supervisor
from tabmate_cli.terminal import SETUP_EXIT_CODE
from tests.support.commands import living
from tests.support.waiting import eventually, wait_until

# Deaf to SIGTERM, and with a child of its own, as a worker with an MCP server has.
STUBBORN = "trap '' TERM; sleep 600 & echo $$ $! > pids.part; mv pids.part pids; wait"


def shell(script):
    return Child("child", ["sh", "-c", script])


def stubborn_processes():
    return [psutil.Process(int(pid)) for pid in Path("pids").read_text().split()]


async def test_a_child_that_crashes_is_started_again():
    starts = Path("starts")
    async with Supervisor() as supervisor:
        await supervisor.start(shell("echo >> starts; kill -KILL $$"))
        await eventually(lambda: starts.exists() and starts.stat().st_size >= 3)
        assert not supervisor.misconfigured.is_set()


async def test_a_child_that_refuses_its_settings_is_reported():
    async with Supervisor() as supervisor, asyncio.timeout(30):
        await supervisor.start(shell(f"exit {SETUP_EXIT_CODE}"))
        assert await supervisor.misconfigured.wait()


async def test_a_child_is_asked_to_stop_before_it_is_killed():
    async with Supervisor() as supervisor:
        process = await supervisor.start(shell("trap 'exit 7' TERM; touch ready; sleep 600 & wait"))
        await eventually(Path("ready").exists)
        await supervisor.stop(["child"], timeout=30)
        assert process.returncode == 7


async def test_a_child_that_will_not_stop_is_killed_with_its_own_children():
    async with Supervisor() as supervisor:
        await supervisor.start(shell(STUBBORN))
        await eventually(Path("pids").exists)
        processes = stubborn_processes()
        await supervisor.stop(["child"], timeout=0.1)
        assert living(processes) == processes
    await eventually(lambda: not living(processes))


def test_no_child_outlives_a_supervisor_that_is_killed():
    script = f"""
import asyncio
from tabmate_cli.supervisor import Child, Supervisor
async def main():
    async with Supervisor() as supervisor:
        await supervisor.start(Child("child", ["sh", "-c", {STUBBORN!r}]))
        await asyncio.Event().wait()
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script]) as supervisor:
        try:
            wait_until(Path("pids").exists)
            processes = psutil.Process(supervisor.pid).children(recursive=True)
        finally:
            supervisor.kill()
    assert set(stubborn_processes()) < set(processes)
    wait_until(lambda: not living(processes))
