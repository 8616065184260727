"""The key of the digests that the probe sends in place of values. It never leaves this machine."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs


def digest_key_file() -> Path:
    """Makes it the first time, for this user alone. Where that cannot be done, each process uses a key of its own."""
    file = platformdirs.user_state_path("tabmate") / "digest.key"
    if not file.exists():
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as draft:
                draft.write(secrets.token_bytes(32))
                file.hardlink_to(draft.name)  # of two commands that start together, the first wins
    return file
