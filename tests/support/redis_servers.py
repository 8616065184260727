"""Redis servers and Sentinels that a test may kill."""

import datetime
import ipaddress
import socket
import subprocess
from contextlib import suppress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tabmate.runtime.ports import claimable_port
from tabmate_cli.private_redis import redis_server
from tests.support.waiting import wait_until


def free_port():
    return claimable_port("127.0.0.1", 0)


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Server:
    def __init__(self, folder, *config, certificate=None, sentinel=False, restore_signals=True):
        self.port = free_port()
        self.folder = folder / str(self.port)
        self.folder.mkdir()
        lines = ["bind 127.0.0.1", f"port {0 if certificate else self.port}", *config]
        if certificate:
            lines += [f"tls-port {self.port}", "tls-replication yes", "tls-auth-clients no"]
            lines += [f"tls-{kind}-file {certificate}" for kind in ("cert", "key", "ca-cert")]
        (self.folder / "redis.conf").write_text("\n".join(lines) + "\n")
        self._command = [redis_server(), "redis.conf", *(["--sentinel"] if sentinel else [])]
        self._restore_signals = restore_signals
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self._command, cwd=self.folder, stdout=subprocess.DEVNULL, restore_signals=self._restore_signals
        )
        wait_until(lambda: listens(self.port), timeout=20)

    def kill(self):
        self.process.kill()
        self.process.wait()


def self_signed(file):
    """One file with a key and its certificate for 127.0.0.1."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(private + certificate.public_bytes(pem))
    return file


@pytest.fixture
def start_redis(tmp_path):
    servers = []

    def start(*config, **options):
        servers.append(Server(tmp_path, *config, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
