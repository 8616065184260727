"""The half of an OpenID provider that a gateway meets: discovery, keys, and tokens in any shape."""

import functools
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

CLIENT = "tabmate"


@functools.cache
def private_key(name):
    if name.startswith("ec"):
        return ec.generate_private_key(ec.SECP256R1()), "ES256"
    if name.startswith("ed"):
        return ed25519.Ed25519PrivateKey.generate(), "EdDSA"
    return rsa.generate_private_key(65537, 2048), "RS256"


def jwk(name, **fields):
    key, algorithm = private_key(name)
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": name} | fields


class Provider:
    def __init__(self, url):
        self.url = self.issuer = self.advertised_url = url
        self.keys = [jwk("first")]
        self.outage = None  # (status, body)
        self.discoveries = 0

    def token(self, sub="ana", *, key="first", algorithm=None, header=None, **claims):
        """In Keycloak's shape, unless told otherwise. A claim given as None is left out."""
        now = int(time.time())
        claims = {
            "iss": self.issuer,
            "sub": sub,
            "aud": "account",
            "azp": CLIENT,
            "iat": now,
            "exp": now + 300,
        } | claims
        payload = json.dumps({name: value for name, value in claims.items() if value is not None}).encode()
        secret, usual = private_key(key)
        return jwt.PyJWS().encode(payload, secret, algorithm or usual, {"kid": key} if header is None else header)

    def answer(self, path):
        if path.endswith("/.well-known/openid-configuration"):
            self.discoveries += 1
            return self.outage or (200, json.dumps({"issuer": self.issuer, "jwks_uri": f"{self.advertised_url}/certs"}))
        return 200, json.dumps({"keys": self.keys})


@contextmanager
def serve_provider():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = provider.answer(self.path)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        provider = Provider(f"http://127.0.0.1:{server.server_port}/realms/team")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield provider
        server.shutdown()
