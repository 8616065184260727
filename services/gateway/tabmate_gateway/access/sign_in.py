"""Who is calling: the one local user, the holder of an API key, or the subject of an OpenID token."""

import hashlib
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

from tabmate.errors import NotSignedIn
from tabmate.runtime.settings import SCOPES, Settings
from tabmate.runtime.users import LOCAL_USER, Users, key_user
from tabmate_gateway.access import claims
from tabmate_gateway.access.caller import Caller, Maintainers

if TYPE_CHECKING:
    from tabmate_gateway.access.tokens import Tokens

_LOCAL_CALLER = Caller(LOCAL_USER, name=LOCAL_USER, scopes=SCOPES, is_maintainer=True)
_SCOPES_OF_PEOPLE = SCOPES - {"export"}


class SignIn:
    """Turns a bearer token into a caller."""

    def __init__(self, settings: Settings) -> None:
        self._required = settings.sign_in
        self._maintainers = Maintainers(settings.maintainers)
        self._clients = [client for client in (settings.openid_client_id, settings.openid_audience) if client]
        # Looked up by digest, so that the time a lookup takes says nothing about a key.
        self._key_holders = {
            _digest(key.get_secret_value()): self._key_holder(name, settings) for name, key in settings.api_keys.items()
        }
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

    async def caller(self, bearer: str | None) -> Caller:
        """Raises NotSignedIn, or Unavailable while the provider's keys have never been fetched."""
        if not self._required:
            return _LOCAL_CALLER
        if not bearer:
            raise NotSignedIn("Sign in first: this request needs a bearer token.")
        if holder := self._key_holders.get(_digest(bearer)):
            return holder
        if not self._tokens:
            raise NotSignedIn("That API key is not known.")
        return self._person(await self._tokens.verified_claims(bearer))

    def _key_holder(self, name: str, settings: Settings) -> Caller:
        id = key_user(name)
        scopes = settings.api_key_scopes.get(name, SCOPES)
        # Without this scope, the copilot would show the key in a chat what the routes refuse it.
        is_maintainer = "problems" in scopes and self._maintainers.include(id)
        return Caller(id, name, scopes, is_maintainer=is_maintainer, has_api_key=True)

    def _person(self, token: claims.Claims) -> Caller:
        subject = str(token["sub"])
        id = self.users.of_subject(subject)
        email = claims.verified_email(token)
        roles = claims.roles(token, self._clients)
        is_maintainer = self._maintainers.include(id, subject=subject, email=email, roles=roles)
        return Caller(id, claims.display_name(token), _SCOPES_OF_PEOPLE, email, roles, is_maintainer)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
