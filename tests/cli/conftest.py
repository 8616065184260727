import asyncio
import contextlib
import io
import logging
import sys

import pytest
from structlog.testing import capture_logs

from tabmate_cli.main import main


@pytest.fixture
def tabmate(monkeypatch, tmp_path):
    """`await tabmate(*arguments, **settings)` runs the command in this process, and gives its exit code and output."""

    async def run(*arguments, **settings):
        printed = io.StringIO()

        def call():
            with pytest.raises(SystemExit) as ended:
                main()
            return ended.value.code

        with monkeypatch.context() as patch, contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            patch.setattr(sys, "argv", ["tabmate", *arguments])
            for name, value in {"data_dir": tmp_path / "data", "columns": 10_000, **settings}.items():
                patch.setenv(name.upper(), str(value))
            with capture_logs():  # of the services that share this process
                return await asyncio.to_thread(call), printed.getvalue()

    return run


@pytest.fixture
def doctor(tabmate, provider):
    """Gives the findings by level, each as `Subject: text`. Its exit code and its silence on secrets are checked."""

    async def run(**settings):
        code, said = await tabmate(
            "doctor", **{"openai_api_base": provider.url, "openai_api_key": "sk-a-secret-key"} | settings
        )
        found = {"ok": [], "note": [], "fault": []}
        for line in said.splitlines()[:-2]:
            level, subject, text = line.split(maxsplit=2)
            found[level].append(f"{subject}: {text}")
        assert code == (1 if found["fault"] else 0)
        assert "secret" not in said
        return found

    yield run
    logging.disable(logging.NOTSET)
