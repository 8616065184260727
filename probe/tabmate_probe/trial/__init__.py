"""A run under `tabmate fix`: patched files take the place of the app's, and each request is written down to compare.

The command makes a private folder for the run, and deletes it afterwards. It holds:

    plan.json     the patched files, by their real paths, and the tests to run
    records       a line of JSON for each event
"""

from __future__ import annotations

import json
from pathlib import Path

from tabmate_probe.trial import exchanges, patches, records, selection


def start(folder: str) -> None:
    plan = json.loads(Path(folder, "plan.json").read_bytes())
    records.write_to(Path(folder))
    patches.load_in_place(plan["patches"])
    selection.run_only(plan["tests"])
    exchanges.record()
