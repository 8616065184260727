"""Listening addresses: whether one is free, and how others reach it."""

import errno
import socket

from tabmate.errors import SetupError

EVERY_ADDRESS = ("0.0.0.0", "::")


def claimable_port(host: str, port: int) -> int:
    """The port, if a server could listen there; for port 0, one that the system picks."""
    try:
        family, *_ = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None)
        if code == errno.EADDRINUSE:
            raise SetupError(f"Port {port} is taken. Stop what listens there, or choose another with --port.") from None
        if code == errno.EACCES:
            raise SetupError(f"This user may not listen on port {port}. Choose one above 1023 with --port.") from None
        raise SetupError(f"--host: {host} is not an address of this machine.") from None


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
