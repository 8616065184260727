import asyncio
import contextlib
import io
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
