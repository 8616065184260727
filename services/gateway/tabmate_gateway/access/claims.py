"""What a verified token says about its holder. Providers differ in which claims they send, and in their types."""

from collections.abc import Iterable
from typing import Any

Claims = dict[str, Any]


def display_name(claims: Claims) -> str:
    for claim in ("name", "preferred_username"):
        name = claims.get(claim)
        if name and isinstance(name, str):
            return name
    return str(claims["sub"])


def verified_email(claims: Claims) -> str | None:
    email = claims.get("email")
    is_verified = claims.get("email_verified") in (True, "true")  # Cognito sends it as text
    return email if is_verified and isinstance(email, str) else None


def roles(claims: Claims, clients: Iterable[str]) -> frozenset[str]:
    """Entra ID's `roles`, and Keycloak's roles in the realm and in these clients. Another client's do not count.

    Auth0 reserves the name `roles`, and has a tenant use an address of its own, such as `https://example.com/roles`.
    """
    paths = [("roles",), ("realm_access", "roles"), *(("resource_access", client, "roles") for client in clients)]
    paths += [(name,) for name in claims if name.startswith("https://") and name.endswith("/roles")]
    return frozenset(role for path in paths for role in _texts_at(claims, path))


def _texts_at(value: Any, path: tuple[str, ...]) -> list[str]:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]
