"""Keeps other web pages out. A gateway on loopback with no sign-in is within reach of every tab in the browser.

The Origin check stops a page that calls the gateway by its address. The Host check stops one that points its own name
at that address (DNS rebinding), after which the browser takes the gateway for the page's own server.
"""

import ipaddress
import re
from fnmatch import fnmatchcase
from functools import lru_cache, partial

import structlog
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tabmate.agent_folder.page_rules import REPORT_PATH
from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings
from tabmate_gateway.surfaces import otlp

log = structlog.get_logger()

# No web page can be served under these names by somebody else.
_LOCAL_NAMES = ("localhost", "*.localhost", "host.docker.internal", "host.containers.internal")
# A page cannot claim one of these, and an extension's id differs between builds and, in Firefox, between users.
_EXTENSIONS = ("chrome-extension://", "moz-extension://", "safari-web-extension://")
_PROBES = ("/healthz", "/readyz")
_OPEN_TO_PAGES = ("/logo.png", "/manifest.json", "/page.js", REPORT_PATH)  # the last checks the origin itself
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.*-]+?)\.?)(?::\d+)?")


def guard_origins(app: Starlette, settings: Settings) -> None:
    origins = [named_origin(entry) for entry in settings.cors_origins]
    hosts = [_named_host(entry) for entry in settings.allowed_hosts]
    if settings.sign_in and not hosts:
        hosts = ["*"]  # rebinding gains a page nothing where every request needs a token
    if "*" in origins and not settings.sign_in:
        log.warning("CORS_ORIGINS=* with no sign-in lets every web page use the copilot and read its memory.")
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["X-Answer-Id", "Retry-After"],
        )
    app.add_middleware(_Guard, hosts=[*_LOCAL_NAMES, *hosts], origins=origins)


class _Guard:
    def __init__(self, app: ASGIApp, hosts: list[str], origins: list[str]) -> None:
        self._app, self._origins = app, origins
        self._is_our_host = lru_cache(maxsize=64)(partial(_is_one_of, hosts))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, path = Headers(scope=scope), scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A browser names the origin of every POST, so this one comes from a program, by whatever name it knows us.
        exporter = path in (*otlp.PATHS, REPORT_PATH) and scope["method"] == "POST" and origin is None
        if not (path in _PROBES or exporter or self._is_our_host(host)):
            return JSONResponse({"detail": "This host name is not allowed: add it to ALLOWED_HOSTS."}, 400)
        # Without an Origin, a page's request is a link or an image: a GET whose answer the page cannot read.
        if origin is None or path in _OPEN_TO_PAGES or self._is_allowed_origin(origin.lower(), host):
            return None
        if headers.get("sec-fetch-site") == "same-origin":  # the console, behind a proxy that rewrites Host
            return None
        return JSONResponse({"detail": "This web page may not use the copilot: add its origin to CORS_ORIGINS."}, 403)

    def _is_allowed_origin(self, origin: str, host: str) -> bool:
        own = origin in (f"http://{host}", f"https://{host}")
        return own or origin.startswith(_EXTENSIONS) or origin in self._origins or "*" in self._origins


def _is_one_of(patterns: list[str], host: str) -> bool:
    name = host_name(host)
    return any(fnmatchcase(name, pattern) for pattern in patterns) or is_address(name)


def host_name(host: str) -> str:
    match = _HOST.fullmatch(host)
    if not match:
        return ""
    return match["ipv6"] or match["name"]


def is_address(name: str) -> bool:
    """An address involves no DNS, so it cannot be rebound."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _named_host(entry: str) -> str:
    name = entry if is_address(entry) else host_name(re.sub(r"^https?://", "", entry.lower()).rstrip("/"))
    if not name:
        raise SetupError(f"ALLOWED_HOSTS: {entry} is not a name such as copilot.example.com or *.example.com.")
    return f"*{name}" if name.startswith(".") else name


def named_origin(entry: str) -> str:
    """The origin as a browser spells it."""
    origin = entry.lower().rstrip("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[\w.:\[\]-]+", origin):
        raise SetupError(f"CORS_ORIGINS: {entry} is not an origin such as https://app.example.com, with no path.")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")
