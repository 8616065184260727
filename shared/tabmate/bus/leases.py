"""A worker's sign of life. When it runs out, the other workers take over that worker's jobs."""

import time
from collections.abc import Collection

from tabmate.bus.run import Run
from tabmate.bus.worker_scripts import Entry, LeaseRules, WorkerScripts

LEASE_SECONDS = 3
RENEWAL_SECONDS = 0.4
# A job that kills its worker orphans its neighbours too. So a job orphaned twice is only a suspect, and runs with no
# other suspect beside it. Two more deaths are then its own doing.
SUSPECT_FROM = 2
DEAD_FROM = 4
# After Redis was away every lease has run out. This many renewals are left to the living to renew theirs.
_RENEWALS_BEFORE_ADOPTING = 3

RULES = LeaseRules(
    lease_ms=LEASE_SECONDS * 1000,
    sharing_ms=round(1.5 * RENEWAL_SECONDS * 1000),
    stray_ms=2000,
    suspect_from=SUSPECT_FROM,
    dead_from=DEAD_FROM,
)


class Lease:
    def __init__(self, scripts: WorkerScripts) -> None:
        self._scripts = scripts
        self._renewals_on_time = 0
        self._valid_until = 0.0

    @property
    def is_valid(self) -> bool:
        return time.monotonic() < self._valid_until

    async def renew(self, held: Collection[Entry], runs: dict[str, Run], room: int) -> list[Entry]:
        """Interrupt the runs that are stopped or lost, and return up to `room` orphans, which are now this worker's."""
        if self._renewals_on_time < _RENEWALS_BEFORE_ADOPTING:
            room = 0
        attempts = {job: run.attempt for job, run in runs.items()}
        renewal = await self._scripts.renew(RULES, held, attempts, room)
        self._valid_until = time.monotonic() + LEASE_SECONDS
        self._renewals_on_time = self._renewals_on_time + 1 if renewal.on_time else 0
        for job, why in renewal.interruptions.items():
            runs[job].interrupt(why)
        return renewal.adopted
