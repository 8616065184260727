"""`tabmate status`: what the bus holds now."""

import asyncio
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from tabmate.errors import Unavailable
from tabmate_cli.terminal import plain

if TYPE_CHECKING:
    from tabmate.bus.census import Census
    from tabmate.runtime.settings import Settings
    from tabmate.stores.exports import ExportsState
    from tabmate.stores.local_model import LocalModel


def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False,
    dead_letters: Annotated[int, typer.Option(min=1, max=1000, help="How many dead letters to list.")] = 10,
) -> None:
    """Show the workers, the queues, lost spans and the dead letters. Exits with 1 if a queue has no worker."""
    from dataclasses import asdict

    import orjson

    from tabmate.runtime.settings import load_settings

    found, exports, model = asyncio.run(_look(load_settings(), dead_letters))
    if as_json:
        local_model = model and model.model_dump(include={"name", "state", "detail"})
        state = {**asdict(found), "exports": asdict(exports), "local_model": local_model}
        print(orjson.dumps(state, option=orjson.OPT_INDENT_2).decode())
    else:
        print(plain("\n\n".join(_sections(found, exports, model))))
    if not all(state.workers for state in found.queues):
        raise typer.Exit(1)


async def _look(settings: "Settings", dead_letters: int) -> "tuple[Census, ExportsState, LocalModel | None]":
    from redis.exceptions import RedisError

    from tabmate.bus.census import census
    from tabmate.runtime.connection import connect, explain
    from tabmate.stores.exports import Exports
    from tabmate.stores.keys import Keys
    from tabmate.stores.local_model import find_local_model

    keys = Keys(settings.agent_name)
    async with connect(settings) as redis:
        try:
            await redis.ping()  # unlike the reads below, this fails when Redis's disk is full
            found = await census(redis, keys, dead_letters)
            return found, await Exports(redis, keys).state(), await find_local_model(redis, keys)
        except RedisError as error:
            raise Unavailable(explain(error, settings)) from None


def _sections(found: "Census", exports: "ExportsState", model: "LocalModel | None") -> Iterator[str]:
    from tabmate.jobs.job import SERVICES

    yield _table(
        ("Queue", "Workers", "Running", "Waiting", "Longest wait"),
        *(
            (q.queue, len(q.workers), q.running, q.waiting, f"{q.oldest_waiting_seconds:.0f} s" if q.waiting else "-")
            for q in found.queues
        ),
    )
    workers = [(name, q.queue, held) for q in found.queues for name, held in sorted(q.workers.items())]
    if workers:
        yield _table(("Worker", "Queue", "Jobs"), *workers)
    unserved = [q.queue for q in found.queues if not q.workers]
    if unserved:
        yield "\n".join(f"No worker takes {queue}. Run `tabmate serve {SERVICES[queue]}`." for queue in unserved)
    yield from _exports(exports)
    if model:
        yield f"Local model: {model.name}, {model.state}. {model.detail}".rstrip()
    if found.dead_letters:
        yield f"Dead letters: {found.dead_letter_count}, newest first.\n" + _table(
            ("When (UTC)", "Queue", "Job", "User", "Why"),
            *((f"{one.at:%Y-%m-%d %H:%M:%S}", one.queue, one.job, one.user, one.reason) for one in found.dead_letters),
        )
    else:
        yield "No dead letters."


def _exports(exports: "ExportsState") -> Iterator[str]:
    from tabmate.stores.exports import EXPLANATIONS

    if exports.waiting:
        yield f"Exported traces that wait: {exports.waiting:,}. The analysis is {exports.lag_seconds:.0f} s behind."
    if exports.counts:
        rows = (
            (one.unit.replace("_", " ").capitalize(), f"{one.count:,}", one.reason, EXPLANATIONS.get(one.reason, ""))
            for one in exports.counts
        )
        yield _table(("Exports", "Count", "Reason", ""), *rows)


def _table(*rows: tuple[object, ...]) -> str:
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
