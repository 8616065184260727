"""What an OpenID provider publishes: its signing keys and its name, kept fresh and kept through an outage."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
import jwt
import structlog
from pydantic import BaseModel, ValidationError

from tabmate.runtime.tasks import cancel

log = structlog.get_logger()

FETCH_TIMEOUT_SECONDS = 4


class _Discovery(BaseModel):
    issuer: str
    jwks_uri: str


class _KeySet(BaseModel):
    keys: list[dict[str, Any]]


class OpenIdProvider:
    """`url` is where the gateway reaches the provider, and `browser_url` where users do, if that differs."""

    def __init__(self, url: str, browser_url: str | None, *, refresh: float = 300, cooldown: float = 5) -> None:
        self.keys: list[jwt.PyJWK] = []
        self._issuers: set[str] = set()
        self._url, self._browser_url = url, browser_url or url
        self._refresh, self._cooldown = refresh, cooldown
        self._fetching = asyncio.Lock()
        self._next_fetch = -math.inf

    @asynccontextmanager
    async def followed(self) -> AsyncIterator[None]:
        """Fetch the keys in the background, so that the gateway starts whether or not the provider is up."""
        task = asyncio.create_task(self._follow())
        try:
            yield
        finally:
            cancel(task)
            await asyncio.wait([task])

    def signs_as(self, issuer: object) -> bool:
        return isinstance(issuer, str) and issuer.rstrip("/") in self._issuers

    async def refetch_keys(self) -> None:
        """Fetch the keys for a token that none of them fits. Anyone can send such tokens, hence the cooldown."""
        known = self.keys
        async with self._fetching:
            if self.keys is known and time.monotonic() >= self._next_fetch:
                await self._fetch()
                self._next_fetch = time.monotonic() + self._cooldown

    async def _follow(self) -> None:
        """Only a timer can notice that a key was withdrawn: the tokens that it signed still fit."""
        while True:
            async with self._fetching:
                await self._fetch()
            await asyncio.sleep(self._refresh if self.keys else self._cooldown)

    async def _fetch(self) -> None:
        try:
            async with asyncio.timeout(FETCH_TIMEOUT_SECONDS), httpx2.AsyncClient(follow_redirects=True) as http:
                found = await http.get(f"{self._url}/.well-known/openid-configuration")
                discovery = _Discovery.model_validate_json(found.raise_for_status().content)
                # Keycloak in a container lists its endpoints under the address that browsers use.
                found = await http.get(discovery.jwks_uri.replace(self._browser_url, self._url, 1))
                published = _KeySet.model_validate_json(found.raise_for_status().content).keys
            keys = list(_signing_keys(published))
            if not keys:
                raise ValueError("it publishes no public key for signatures")
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, ValueError) as error:
            log.warning("The signing keys could not be fetched from OPENID_URL.", reason=_reason(error))
            return
        if "{tenantid}" in discovery.issuer:
            log.error("OPENID_URL must name one Entra ID tenant, not `common` or `organizations`.")
        names = (discovery.issuer, self._url, self._browser_url, *_entra_names(discovery.issuer))
        self.keys, self._issuers = keys, {name.rstrip("/") for name in names}


def _signing_keys(published: list[dict[str, Any]]) -> Iterator[jwt.PyJWK]:
    """A key that is malformed, or of a kind not known here, does not cost the others."""
    for key in published:
        if key.get("use", "sig") == "sig" and key.get("kty") != "oct":
            with suppress(jwt.PyJWTError, ValueError, TypeError):
                yield jwt.PyJWK(key)


def _entra_names(issuer: str) -> tuple[str, ...]:
    """Entra ID issues v1 or v2 tokens as the API's registration says, whichever authority the client asked."""
    if v2 := re.fullmatch(r"https?://[^/]+/([^/]+)/v2\.0/?", issuer):
        return (f"https://sts.windows.net/{v2[1]}/",)
    if v1 := re.fullmatch(r"https://sts\.windows\.net/([^/]+)/?", issuer):
        return (f"https://login.microsoftonline.com/{v1[1]}/v2.0",)
    return ()


def _reason(error: Exception) -> str:
    if isinstance(error, httpx2.HTTPStatusError):
        return f"{error.request.url} answered {error.response.status_code}"
    if isinstance(error, ValidationError):
        return "what it serves is not an OpenID configuration and key set"
    return str(error) or "no answer in time"
