"""Models fetched from the Hugging Face hub, and what is built from them, kept in the user's cache folder.

Both functions block, so call them in a thread.
"""

import io
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import platformdirs

from tabmate.errors import Unavailable

NO_LOCAL_EXTRA = "Local models need Tabmate's `local` extra: run `make install`, or `pip install '.[local]'`."
_REPORT_EVERY = 3.0


def download(repo: str, files: Sequence[str], on_progress: Callable[[str], None] | None = None) -> Path:
    """The folder that holds these files of a hub repository. Uses no network when they are cached.

    Progress is logged, and also handed to `on_progress` as a sentence.
    """
    try:
        import huggingface_hub as hub
        from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]
    except ImportError:
        raise Unavailable(NO_LOCAL_EXTRA) from None

    try:
        paths = [hub.try_to_load_from_cache(repo, name) for name in files]
        if not all(isinstance(path, str) for path in paths):
            plans = [hub.hf_hub_download(repo, name, dry_run=True) for name in files]
            progress = _Progress(repo, sum(plan.file_size or 0 for plan in plans if plan.will_download), on_progress)
            paths = [hub.hf_hub_download(repo, name, tqdm_class=progress.bar_class()) for name in files]
            _log(f"Downloaded {repo}.")
    except (OSError, ValueError, HTTPError) as error:
        raise Unavailable(f"{repo} could not be downloaded: {_reason(error)}.") from error
    return Path(str(paths[0])).parents[files[0].count("/")]


def _log(sentence: str) -> None:
    import structlog  # not at the top, where it would hold up the start of each traced app

    structlog.get_logger().info(sentence)


def build_once(name: str, build: Callable[[Path], None]) -> Path:
    """A cache folder that `build` fills, once, however many processes ask. Put a format version in the name."""
    folder = platformdirs.user_cache_path("tabmate") / name
    if not folder.is_dir():
        from filelock import FileLock

        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
                partial.mkdir()
                try:
                    build(partial)
                    partial.rename(folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    return folder


def _reason(error: BaseException) -> str:
    # The hub client reports a refusal as "not in the local cache", with the real answer as its cause.
    for cause in (error, error.__cause__):
        response = getattr(cause, "response", None)
        if response is not None:
            return f"the model hub answered {response.status_code}"
    if isinstance(error, ValueError):
        return "that is not the name of a hub repository"
    return getattr(error, "strerror", None) or "the model hub cannot be reached"


class _Progress:
    """Log lines and no bar: several services share one terminal, and a container has none."""

    def __init__(self, repo: str, total: int, listener: Callable[[str], None] | None) -> None:
        self._repo, self._total, self._listener = repo, total, listener
        self._done = 0.0
        self._report()

    def _report(self) -> None:
        self._next_report = time.monotonic() + _REPORT_EVERY
        size = f"{self._total / 1e9:.1f} GB" if self._total >= 1e9 else f"{self._total / 1e6:.0f} MB"
        sentence = f"Downloading {self._repo}: {min(1, self._done / max(1, self._total)):.0%} of {size}."
        _log(sentence)
        if self._listener:
            self._listener(sentence)

    def bar_class(self) -> Any:
        """A tqdm class for the next file, which is the only way that the hub client tells of progress."""
        from tqdm import tqdm  # type: ignore[import-untyped]

        progress, earlier_files = self, self._done

        class Bar(tqdm):  # type: ignore[misc]
            def __init__(self, **options: Any) -> None:
                super().__init__(**options | {"file": io.StringIO(), "position": 0})

            def display(self, *_args: Any, **_options: Any) -> None:
                # One file may have two bars, for bytes received and bytes written.
                progress._done = max(progress._done, earlier_files + self.n)
                if time.monotonic() >= progress._next_report:
                    progress._report()

        return Bar
