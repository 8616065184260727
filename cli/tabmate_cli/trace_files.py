"""What the commands that analyse traces without a server read: the files, and the agent folder's thresholds."""

import sys
from pathlib import Path

from pydantic_settings import BaseSettings

from tabmate.analysis.limits import MAX_BYTES
from tabmate.analysis.thresholds import Thresholds
from tabmate.errors import BadInput, SetupError
from tabmate.runtime.settings import Settings


class _FolderSetting(BaseSettings):
    """These commands run in an app's folder, whose `.env` may use the names of other settings for its own ends."""

    model_config = Settings.model_config

    agent_dir: str = ""


def folder_thresholds() -> Thresholds:
    try:
        named = _FolderSetting().agent_dir
    except (OSError, UnicodeDecodeError):
        raise SetupError(".env cannot be read. Save it as UTF-8 text that this user may read.") from None
    if not named:
        return Thresholds()
    from tabmate.agent_folder.folder import load_agent_folder

    settings = Settings.model_construct(agent_dir=Path(named).expanduser())
    return load_agent_folder(settings).manifest.options.thresholds


def read_file(file: Path) -> bytes:
    """`-` is standard input. One byte past the limit is enough to refuse it."""
    if str(file) == "-":
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}.") from None
