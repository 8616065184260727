"""Whether an access token is genuine, current, and meant for this copilot."""

import time

import jwt
import structlog

from tabmate.errors import NotSignedIn, Unavailable
from tabmate.runtime.settings import Settings
from tabmate_gateway.access.claims import Claims
from tabmate_gateway.access.openid import OpenIdProvider

log = structlog.get_logger()

# With a symmetric algorithm, the public key would be enough to sign a token.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
CLOCK_SKEW_SECONDS = 5

_MOST_KNOWN = 10_000

_INVALID = "The bearer token is not valid. Sign in again."


class Tokens:
    def __init__(self, settings: Settings) -> None:
        assert settings.openid_url
        self.provider = OpenIdProvider(settings.openid_url, settings.manifest_openid_url)
        self._audience = settings.openid_audience
        self._client = settings.openid_client_id
        self._known: dict[str, Claims] = {}
        self._known_under = self.provider.keys

    async def verified_claims(self, token: str) -> Claims:
        """A sidebar sends one token with every poll, so it is verified once for as long as it and the keys last."""
        keys = self.provider.keys
        if keys is not self._known_under or len(self._known) >= _MOST_KNOWN:
            self._known, self._known_under = {}, keys
        claims = self._known.get(token)
        if not claims or time.time() >= int(claims["exp"]):
            claims = self._known[token] = await self._verified_anew(token)
        return claims

    async def _verified_anew(self, token: str) -> Claims:
        if token.count(".") != 2:  # signing in again would not help: some providers' access tokens are opaque
            raise NotSignedIn("The bearer token is neither a JWT nor a known API key.")
        try:
            claims = await self._signed_claims(token)
        except jwt.ExpiredSignatureError:
            raise NotSignedIn("Your sign-in has expired. Sign in again.") from None
        except (jwt.PyJWTError, UnicodeError):
            raise NotSignedIn(_INVALID) from None

        # The provider signed these, so a mismatch is most likely a wrong setting: tell the operator what was seen.
        if not self.provider.signs_as(claims["iss"]):
            log.warning("A token's issuer is neither OPENID_URL nor MANIFEST_OPENID_URL.", issuer=claims["iss"])
            raise NotSignedIn("The bearer token comes from another issuer.")
        if not self._is_for_us(claims):
            seen = {name: claims.get(name) for name in ("aud", "azp", "appid", "cid")}
            log.warning(f"A token does not name {'OPENID_AUDIENCE' if self._audience else 'OPENID_CLIENT_ID'}.", **seen)
            raise NotSignedIn("The bearer token was issued for another application.")
        if not claims["sub"]:
            raise NotSignedIn(_INVALID)
        return claims

    async def _signed_claims(self, token: str) -> Claims:
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in ALGORITHMS:
            raise NotSignedIn(_INVALID)
        if claims := self._verify(token, header.get("kid")):
            return claims
        await self.provider.refetch_keys()  # it may have a new key
        if not self.provider.keys:
            raise Unavailable("The sign-in provider cannot be reached. Try again shortly.", retry_after=5)
        if claims := self._verify(token, header.get("kid")):
            return claims
        raise NotSignedIn(_INVALID)

    def _verify(self, token: str, key_id: str | None) -> Claims | None:
        """The claims, or None if no known key made the signature."""
        for key in self.provider.keys:
            if key_id is None or key.key_id in (None, key_id):
                try:
                    return jwt.decode(
                        token,
                        key.key,
                        ALGORITHMS,
                        options={"require": ["exp", "iss", "sub"], "verify_aud": False, "verify_iat": False},
                        leeway=CLOCK_SKEW_SECONDS,
                    )
                except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):  # the last two: another key type
                    continue
        return None

    def _is_for_us(self, claims: Claims) -> bool:
        audiences = claims.get("aud")
        if not isinstance(audiences, list):
            audiences = [audiences]
        if self._audience:
            return self._audience in audiences
        # Keycloak and Entra ID v2 name a public client in `azp`, Entra ID v1 in `appid`, and Okta in `cid`.
        return self._client in (*audiences, claims.get("azp"), claims.get("appid"), claims.get("cid"))
