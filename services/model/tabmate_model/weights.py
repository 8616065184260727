"""Which weights the local model runs on, and how they get onto this machine."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import structlog

from tabmate.errors import SetupError, Unavailable
from tabmate.runtime.downloads import build_once, download

log = structlog.get_logger()

OnProgress = Callable[[str], None]


@dataclass(frozen=True)
class Weights:
    """A GGUF file on disk or in a hub repository; or, with no file, a SmolLM2 repository to convert."""

    repo: str | None
    file: str | None

    @property
    def name(self) -> str:
        return PurePosixPath(self.file).stem if self.file else PurePosixPath(self.repo or "").name

    @property
    def is_smollm2(self) -> bool:
        return "smollm2" in self.name.lower()

    def fetch(self, on_progress: OnProgress) -> Path:
        """The GGUF file, downloaded and converted if it has to be."""
        if self.repo is None:
            return Path(self.file or "")
        if self.file:
            return download(self.repo, [self.file], on_progress) / self.file
        repo = self.repo

        def build(folder: Path) -> None:
            from tabmate_model.convert import SOURCE_FILES, convert

            source = download(repo, SOURCE_FILES, on_progress)
            converting = f"Converting {repo} for this machine, which takes about a minute, once."
            log.info(converting)
            on_progress(converting)
            convert(source, folder / "model.gguf")

        return build_once(f"{self.name.lower()}-v1", build) / "model.gguf"


FIRST_CHOICE = Weights("Qwen/Qwen2.5-1.5B-Instruct-GGUF", "qwen2.5-1.5b-instruct-q4_k_m.gguf")
FALLBACK = Weights("HuggingFaceTB/SmolLM2-1.7B-Instruct", None)

_HUB_FILE = re.compile(
    r"(?:https://[^/]+/|hf://)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:/(?:blob|resolve)/main/|[/:\s]+)(?P<file>[\w./-]+\.gguf)"
    r"(?:\?.*)?",
    re.IGNORECASE,
)
_CONVERTIBLE = re.compile(r"HuggingFaceTB/SmolLM2-[\d.]+[MB]-Instruct", re.IGNORECASE)


def candidates(local_model: str | None) -> list[Weights]:
    """What to try for this value of `LOCAL_MODEL`, in order."""
    if local_model is None:
        return [FIRST_CHOICE, FALLBACK]
    with suppress(OSError, RuntimeError, ValueError):  # too long for a path, or the home of nobody
        path = Path(local_model).expanduser()
        if path.is_file():
            _check_gguf(path)
            return [Weights(None, str(path.absolute()))]
    if match := _HUB_FILE.fullmatch(local_model):
        return [Weights(match["repo"], match["file"])]
    if _CONVERTIBLE.fullmatch(local_model):
        return [Weights(local_model, None)]
    raise SetupError(
        f"LOCAL_MODEL: {local_model} is neither a file here nor a hub repository and file, "
        f"such as {FIRST_CHOICE.repo}/{FIRST_CHOICE.file}."
    )


def fetch_first(choices: list[Weights], on_progress: Callable[[Weights, str], None]) -> tuple[Weights, Path]:
    """The first of the choices that can be had, and its file."""
    first, *others = choices
    try:
        return first, first.fetch(partial(on_progress, first))
    except Unavailable as error:
        if not others:
            raise
        log.info(f"{error.message} Using {others[0].name} instead.")
        return fetch_first(others, on_progress)


def _check_gguf(path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise SetupError(f"LOCAL_MODEL: {path} cannot be read: {error.strerror}.") from None
    if magic != b"GGUF":
        raise SetupError(f"LOCAL_MODEL: {path} is not a GGUF file.")
