"""Every setting, read from the environment or `.env`. `docs/settings.md` describes each."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tabmate.errors import SetupError, describe

OPENAI_URL = "https://api.openai.com/v1"
OPENROUTER_URL = "https://openrouter.ai/api/v1"
AZURE_API_VERSION = "2024-10-21"
DEFAULT_MODEL = "gpt-6-luna"
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com", ".openai.azure.us")

Scope = Literal["chat", "problems", "export", "metrics"]
"""A group of routes that an API key can be narrowed to."""
SCOPES: frozenset[Scope] = frozenset(get_args(Scope))


def _split(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        if not url.lower().startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise ValueError("must start with " + " or ".join(f"{scheme}://" for scheme in schemes))
        return url.rstrip("/")

    return AfterValidator(check)


def _names_a_host(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.hostname and parts.port != 0 and not re.search(r"[\s<>]", url)
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("is not a valid address")
    return url


def _fits_a_header(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[ -~]*", key.get_secret_value()):
        raise ValueError("holds a character that no key has, such as a curly quote or an invisible space")
    return key


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]
HttpUrl = Annotated[str, _url("http", "https"), AfterValidator(_names_a_host)]
Key = Annotated[SecretStr, AfterValidator(_fits_a_header)]
AnyCase = BeforeValidator(str.lower)
Limit = Annotated[int, Field(ge=0), BeforeValidator(lambda value: 0 if str(value).lower() == "off" else value)]


@dataclass(frozen=True)
class Provider:
    """Where chat requests go. `models` is the first choice, then its fallbacks; on Azure they are deployments."""

    kind: Literal["azure", "compatible", "openrouter", "openai"]
    base_url: str
    api_key: str = field(repr=False)
    models: tuple[str, ...]
    api_version: str | None = None
    """Set for Azure's dated API. Its `/openai/v1` address has none."""
    headers: str = field(default="", repr=False)
    """Lines of `Name: value`, which may hold a key."""

    @property
    def prefers_responses(self) -> bool:
        """Whether it is asked through the Responses API, rather than chat completions."""
        return self.kind == "openai" or (self.kind == "azure" and not self.api_version)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore", validate_by_name=True
    )

    # Model
    openai_api_key: Key | None = None
    openai_api_base: HttpUrl | None = Field(None, validation_alias=AliasChoices("openai_api_base", "openai_base_url"))
    openai_api_version: str | None = None
    openai_custom_headers: SecretStr | None = None
    azure_deployment_name: str | None = None
    openrouter_api_key: Key | None = None
    model_name: str | None = None
    model: str | None = None
    fallback_models: CommaList = []
    local_model: str | None = None
    model_timeout: float | None = Field(None, gt=0)

    # Agent
    agent_dir: Path | None = None
    agent_name: str = Field("agent_beta", pattern=r"^[A-Za-z0-9_.-]+$")
    system_prompt: str | None = None
    contact_email: str | None = None
    temperature: float = Field(0.7, ge=0, le=2)
    max_tokens: int = Field(1500, gt=0)
    max_history: int = Field(10, ge=0, le=500)
    history_tokens: int = Field(8000, gt=0)
    agent_max_iterations: int = Field(6, gt=0)
    planning: Annotated[Literal["auto", "always", "off"], AnyCase] = "auto"

    # Memory
    memory_enabled: bool = True
    embeddings: Annotated[Literal["local", "api", "none"], AnyCase] = "local"
    embeddings_model: str = "text-embedding-3-small"
    memory_database_url: Annotated[str, _url("postgresql", "postgres")] | None = Field(None, repr=False)
    supabase_url: str | None = None
    supabase_service_key: SecretStr | None = None

    # Speech
    transcriber: Annotated[Literal["auto", "api", "local"], AnyCase] = "auto"
    whisper_model: str | None = None
    openai_whisper_api_base: HttpUrl | None = None
    openai_whisper_api_key: Key | None = None
    openai_whisper_api_version: str | None = None
    azure_whisper_deployment_name: str | None = None

    # Sign-in
    openid_url: HttpUrl | None = None
    manifest_openid_url: HttpUrl | None = None
    openid_client_id: str | None = None
    openid_scope: str = "openid profile"
    openid_audience: str | None = None
    api_keys: Annotated[dict[str, SecretStr], NoDecode] = {}
    api_key_scopes: Annotated[dict[str, frozenset[Scope]], NoDecode] = {}
    maintainers: CommaList = []
    allow_anonymous: bool = False
    allowed_hosts: CommaList = []
    cors_origins: CommaList = []

    # Use
    rate_limit: str | None = None
    daily_token_budget: Limit | None = None
    max_running_jobs: Limit | None = None

    # Runtime
    redis_url: Annotated[str, _url("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel")] | None = Field(
        None, repr=False
    )
    redis_rewrite: bool = False
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("tabmate"))
    worker_capacity: int | None = Field(None, gt=0)
    metrics_port: int | None = Field(None, ge=1, le=65535)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, values: dict[str, Any]) -> dict[str, Any]:
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in values.items()}
        return {name: value for name, value in trimmed.items() if value != ""}

    @field_validator("agent_dir", "data_dir")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        try:
            return path and path.expanduser().resolve()
        except RuntimeError:
            raise ValueError("starts with the ~ of no user, or is a loop of links") from None

    @field_validator("api_keys", mode="before")
    @classmethod
    def _named_keys(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        # No key begins with `=`, or the padding of a base64 secret that was given no name would become its key.
        pairs = [re.fullmatch(r"([^:=]+?)\s*[:=]\s*(?!=)(\S+)", entry) for entry in _split(value)]
        keys = {pair[1]: pair[2] for pair in pairs if pair}
        if len(set(keys.values())) < len(pairs):
            raise ValueError("must look like name:key,other:key, with no name or key twice")
        return keys

    @field_validator("api_key_scopes", mode="before")
    @classmethod
    def _scopes_by_key(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        scopes: dict[str, set[str]] = {}
        for entry in _split(value):
            name, _, written = entry.replace("=", ":").partition(":")
            named = set(written.lower().replace("+", " ").split())
            if not named or not named <= SCOPES:
                raise ValueError(f"must look like name:export,other:problems+chat, using {', '.join(sorted(SCOPES))}")
            scopes.setdefault(name.strip(), set()).update(named)
        return scopes

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.api_key_scopes.keys() <= self.api_keys.keys():  # a mistyped name would leave its key wide open
            raise ValueError("API_KEY_SCOPES names a key that is not in API_KEYS")
        if self.openid_url and not self.openid_client_id:
            raise ValueError("OPENID_URL needs OPENID_CLIENT_ID beside it")
        if self.azure_deployment_name and self.openai_api_key and not self.openai_api_base:
            raise ValueError("AZURE_DEPLOYMENT_NAME needs the resource's address in OPENAI_API_BASE")
        return self

    @property
    def sign_in(self) -> bool:
        return bool(self.openid_url or self.api_keys)

    @property
    def provider(self) -> Provider | None:
        """The chat provider that the settings choose, or None for the local model."""
        provider = self._chat_provider()
        return provider and self.with_headers(provider)

    def is_openai_keys_host(self, url: str) -> bool:
        """Whether this is the host that `OPENAI_API_KEY` and `OPENAI_CUSTOM_HEADERS` were given for."""
        return origin(url) == origin(self.openai_api_base or OPENAI_URL)

    def with_headers(self, provider: Provider) -> Provider:
        if self.openai_custom_headers and self.is_openai_keys_host(provider.base_url):
            return replace(provider, headers=self.openai_custom_headers.get_secret_value())
        return provider

    def _chat_provider(self) -> Provider | None:
        base, key = self.openai_api_base, self.openai_api_key.get_secret_value() if self.openai_api_key else ""
        model = self.model_name or self.model or DEFAULT_MODEL
        if base and (self.azure_deployment_name or is_azure_resource(base)):
            deployments = (self.azure_deployment_name or model, *self.fallback_models)
            if urlsplit(base).path.endswith("/openai/v1"):
                return Provider("azure", base, key, deployments)
            return Provider("azure", base, key, deployments, self.openai_api_version or AZURE_API_VERSION)
        if base:
            if not key and self.openrouter_api_key and base == OPENROUTER_URL:
                key = self.openrouter_api_key.get_secret_value()
            return Provider("openai" if is_openai(base) else "compatible", base, key, (model, *self.fallback_models))
        if self.openrouter_api_key:
            models = (self.model or self.model_name or f"openai/{DEFAULT_MODEL}", *self.fallback_models)
            return Provider("openrouter", OPENROUTER_URL, self.openrouter_api_key.get_secret_value(), models)
        return Provider("openai", OPENAI_URL, key, (model, *self.fallback_models)) if key else None


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def is_azure_resource(url: str) -> bool:
    """Whether this is an Azure OpenAI resource's address: bare, or with a path of either of its APIs."""
    parts = urlsplit(url)
    is_azure_host = (parts.hostname or "").endswith(_AZURE_HOSTS)
    return is_azure_host and (not parts.path or "/openai/" in f"{parts.path}/")


def is_openai(url: str) -> bool:
    """Whether this is OpenAI itself, which also has regional hosts such as `eu.api.openai.com`."""
    return f".{urlsplit(url).hostname}".endswith(".api.openai.com")


def load_settings() -> Settings:
    try:
        return Settings()
    except UnicodeDecodeError:
        raise SetupError(".env is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise SetupError(f".env cannot be read: {error.strerror}.") from None
    except ValidationError as error:
        named = [{**problem, "loc": [str(name).upper() for name in problem["loc"][:1]]} for problem in error.errors()]
        raise SetupError(" ".join(describe([problem]) for problem in named)) from None
