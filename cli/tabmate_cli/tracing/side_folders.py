"""Packages installed beside an app and not into it, once, in the user's cache."""

import hashlib
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tabmate.errors import SetupError
from tabmate.runtime.downloads import build_once

_TIMEOUT = 600
_PROGRESS_SECONDS = 15


def install_once(
    label: str,
    identity: Sequence[str],
    installer: Callable[[Path], list[str]],
    *,
    advice: str,
    environment: Mapping[str, str] | None = None,
    finish: Callable[[Path], None] | None = None,
) -> str:
    """The folder that the installer's command fills. Apps with the same `identity` share it."""

    def install(folder: Path) -> None:
        # Run in the folder, so that the app's own project files neither steer the installer nor are changed by it.
        with _progress(label):
            result = subprocess.run(
                installer(folder),
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_TIMEOUT,
                check=False,
            )
        if result.returncode:
            log = folder.with_suffix(".log")
            log.write_bytes(result.stdout)
            raise SetupError(f"OpenTelemetry could not be installed. {advice} The installer's output is in {log}")
        if finish:
            finish(folder)

    name = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:16]
    try:
        return str(build_once(f"tracing-2/{name}", install))
    except subprocess.TimeoutExpired:
        raise SetupError(f"Installing OpenTelemetry took over {_TIMEOUT // 60} minutes. {advice}") from None
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}"
        raise SetupError(f"OpenTelemetry could not be installed ({reason}). Set XDG_CACHE_HOME.") from None


@contextmanager
def _progress(label: str) -> Iterator[None]:
    """In whole lines, which read as well in a CI log as in a terminal."""
    done = threading.Event()

    def report() -> None:
        seconds = 0
        while not done.wait(_PROGRESS_SECONDS):
            seconds += _PROGRESS_SECONDS
            say(f"Still installing, after {seconds} s.")

    say(f"Installing {label} into a side folder. This happens once.")
    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def say(text: str) -> None:
    print(f"tabmate: {text}", file=sys.stderr, flush=True)
