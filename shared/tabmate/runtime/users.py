"""User ids: `local`, `key-<name>` or `oidc-<digest>`. Each is safe in a Redis key."""

import hashlib
import re
from typing import Self
from urllib.parse import quote

from pydantic import BaseModel

from tabmate.runtime.settings import Settings

LOCAL_USER = "local"
_TOKEN_USER = re.compile(r"oidc-[0-9a-f]{32}")


class Users(BaseModel, frozen=True):
    """Who can sign in. It holds no secret, so a job may carry it."""

    key_holders: frozenset[str] = frozenset()
    issuer: str | None = None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        # One provider may sign under several names. This one stands for them all, so that a person is one user.
        issuer = settings.openid_url and (settings.manifest_openid_url or settings.openid_url)
        return cls(key_holders=frozenset(map(key_user, settings.api_keys)), issuer=issuer)

    def of_subject(self, subject: str) -> str:
        return "oidc-" + _digest(f"{self.issuer} {subject}")

    def named(self, enduser_id: str) -> str | None:
        """The user that a span's `enduser.id` names: a user id, a token's subject, or else an API key's name."""
        if not (self.key_holders or self.issuer):
            return LOCAL_USER
        if enduser_id in self.key_holders:
            return enduser_id
        if self.issuer and enduser_id:
            return enduser_id if _TOKEN_USER.fullmatch(enduser_id) else self.of_subject(enduser_id)
        user = key_user(enduser_id)
        return user if user in self.key_holders else None


def memory_owner(user: str, end_user: str | None) -> str:
    """Whose memory a request uses. Each end user that a caller names has one of their own, apart from the caller's."""
    return f"{user}/{_digest(end_user)}" if end_user else user


def key_user(name: str) -> str:
    return "key-" + quote(name, safe="", errors="surrogatepass")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
