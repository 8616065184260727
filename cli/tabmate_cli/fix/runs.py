"""Running the command, with patched files in place of the app's. The files themselves are not touched."""

import json
import os
import subprocess
import sys
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from tabmate.analysis.fix.proving import Tests
from tabmate.analysis.fix.trials import Trial, read_trial
from tabmate.analysis.wording import counted, duration
from tabmate.errors import SetupError
from tabmate_cli.check.receiver import Recording, record
from tabmate_cli.fix.files import Files
from tabmate_probe.auto.plan import TRIAL_VARIABLE


class Runs:
    def __init__(self, command: list[str], files: Files) -> None:
        self._command, self._files = command, files
        self._count = 0

    def first(self) -> Trial:
        """Unchanged, and with the command's own output. Raises `SetupError` if nothing can be judged from it."""
        recording, records = self._record({}, None, sys.stderr.fileno())
        trial = read_trial(records, recording.spans, passed=recording.exit_code == 0)
        may_be_mended = trial.failed_tests and recording.spans and not recording.losses
        if recording.faults() and (trial.passed or not may_be_mended):
            raise SetupError(" ".join(recording.faults()))
        return trial

    def run(self, patched: Mapping[str, bytes], tests: Tests) -> Trial:
        recording, records = self._record(patched, tests, subprocess.DEVNULL)
        # A run that fails proves nothing anyway. One that passes might only have lost the spans of its loop.
        if recording.losses and not recording.exit_code:
            raise SetupError(" ".join([*recording.losses, "So nothing was proved, and no file was changed."]))
        return read_trial(records, recording.spans, passed=recording.exit_code == 0)

    def _record(self, patched: Mapping[str, bytes], tests: Tests, output: int) -> tuple[Recording, list[bytes]]:
        self._count += 1
        what = f"with {', '.join(patched)} patched" if patched else "unchanged"
        _say(f"Run {self._count}: {'the whole command' if tests is None else counted(len(tests), 'test')}, {what}")
        patches = {
            str(self._files.path(file)): {"file": file, "source": b64encode(source).decode()}
            for file, source in patched.items()
        }
        began = monotonic()
        with TemporaryDirectory(prefix="tabmate-fix-") as folder:
            Path(folder, "plan.json").write_text(json.dumps({"patches": patches, "tests": tests and sorted(tests)}))
            records = Path(folder, "records")
            records.touch()
            # The order of a set of strings is then the same in each run.
            variables = {TRIAL_VARIABLE: folder, "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")}
            recording = record(self._command, output=output, variables=variables | {"PYTHONDONTWRITEBYTECODE": "1"})
            lines = records.read_bytes().splitlines()
        if recording.was_interrupted:
            raise SetupError("Stopped. No file was changed.")
        outcome = "failed" if recording.exit_code else "passed"
        _say(f"Run {self._count} {outcome} in {duration((monotonic() - began) * 1000)}")
        return recording, lines


def _say(text: str) -> None:
    print(f"tabmate: {text}.", file=sys.stderr, flush=True)
