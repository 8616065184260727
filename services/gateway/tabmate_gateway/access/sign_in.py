"""Who is calling: the one local user, the holder of an API key, or the subject of an OpenID token."""

import hashlib
import ipaddress
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

import structlog

from tabmate.errors import NotSignedIn, SetupError
from tabmate.runtime.settings import Settings
from tabmate.runtime.users import LOCAL_USER, Users, key_user

if TYPE_CHECKING:
    from tabmate_gateway.access.tokens import Tokens

log = structlog.get_logger()


class SignIn:
    """Turns a bearer token into a user id."""

    def __init__(self, settings: Settings) -> None:
        self._required = settings.sign_in
        # Looked up by digest, so that the time a lookup takes says nothing about a key.
        self._key_users = {_digest(key.get_secret_value()): key_user(name) for name, key in settings.api_keys.items()}
        self.users = Users.of(settings)
        self._tokens: Tokens | None = None
        self._cleanup = AsyncExitStack()
        if settings.openid_url:
            from tabmate_gateway.access import tokens  # cryptography is memory that no other set-up should pay for

            self._tokens = tokens.Tokens(settings)

    async def __aenter__(self) -> Self:
        if self._tokens:
            await self._cleanup.enter_async_context(self._tokens.provider.followed())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    async def user(self, bearer: str | None) -> str:
        """Raises NotSignedIn, or Unavailable while the provider's keys have never been fetched."""
        if not self._required:
            return LOCAL_USER
        if not bearer:
            raise NotSignedIn("Sign in first: this request needs a bearer token.")
        if user := self._key_users.get(_digest(bearer)):
            return user
        if not self._tokens:
            raise NotSignedIn("That API key is not known.")
        return self.users.of_subject(await self._tokens.subject(bearer))


def check_exposure(settings: Settings, host: str) -> None:
    """Refuse to serve a network without sign-in by accident."""
    if not (settings.sign_in or settings.allow_anonymous or _is_loopback(host)):
        raise SetupError(
            f"Listening on {host or 'every address'} with no sign-in would let anyone on the network use the copilot. "
            "Set OPENID_URL or API_KEYS, or set ALLOW_ANONYMOUS=true if that is what you want."
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
