import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

SERVER = str(Path(__file__).with_name("server.py"))


@pytest.fixture
def stdio():
    """The entry of `mcp.json` for the real server."""
    return {"command": sys.executable, "args": [SERVER]}


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def start_http_server(port):
    with ExitStack() as stack:

        def start():
            process = stack.enter_context(subprocess.Popen([sys.executable, SERVER, str(port)]))
            stack.callback(process.kill)
            return process

        yield start
