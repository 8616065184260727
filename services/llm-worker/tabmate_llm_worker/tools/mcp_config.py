"""An agent folder's `mcp.json`, in the forms that other MCP clients read."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import json5
from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, Field, ValidationError, field_validator, model_validator

from tabmate.agent_folder.folder import read_json
from tabmate.errors import SetupError, describe
from tabmate_llm_worker.tools.mcp_variables import Variables

if TYPE_CHECKING:
    from mcp import types

_GROUPS = ("servers", "mcpServers")  # VS Code's name, and every other client's


class ServerConfig(BaseModel, coerce_numbers_to_str=True):
    """A program to start, or an address to call. Other clients' own fields are ignored."""

    command: str | None = None
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    env_file: Path | None = Field(None, validation_alias="envFile")
    cwd: Path = Path()
    url: str | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"), repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    type: str = ""
    included: list[str] | None = Field(None, validation_alias="includeTools")
    excluded: list[str] = Field([], validation_alias=AliasChoices("excludeTools", "disabledTools"))
    confirm: bool | Literal["writes"] | list[str] = "writes"
    trust: bool | list[str] = False
    """The tools that "writes" lets run unasked."""
    roles: frozenset[str] | None = None

    def offers(self, tool: str) -> bool:
        return tool not in self.excluded and (self.included is None or tool in self.included)

    def needs_approval(self, tool: "types.Tool") -> bool:
        if self.confirm == "writes":
            is_trusted = tool.name in self.trust if isinstance(self.trust, list) else self.trust
            return not (is_read_only(tool) or is_trusted)
        if isinstance(self.confirm, list):
            return tool.name in self.confirm
        return self.confirm

    @field_validator("confirm", mode="before")
    @classmethod
    def _known_form(cls, confirm: object) -> object:
        if not (isinstance(confirm, bool | list) or confirm == "writes"):
            raise ValueError('must be true, false, "writes", or a list of the names of tools')
        return confirm

    @field_validator("env", mode="before")
    @classmethod
    def _without_unset(cls, env: Any) -> Any:
        """VS Code writes null for a variable that is not to be set."""
        return {name: value for name, value in env.items() if value is not None} if isinstance(env, dict) else env

    @field_validator("url")
    @classmethod
    def _on_the_web(cls, url: str | None) -> str | None:
        if url and not url.lower().startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        return url

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('needs either a "command" or a "url"')
        if self.type.lower() == "sse":
            raise ValueError("the old SSE transport is not supported; use the server's streamable HTTP address")
        return self


def is_read_only(tool: "types.Tool") -> bool:
    """By its server's own word. One that says nothing may write."""
    return bool(tool.annotations and tool.annotations.read_only_hint)


def read_servers(file: Path) -> dict[str, ServerConfig]:
    """The servers that are not disabled, by name; none if there is no such file."""
    if not file.exists():
        return {}
    document = read_json(file, json5.loads)  # VS Code allows comments, and a comma after the last item
    entries = _entries(document)
    if entries is None:
        raise SetupError(f'{file} must look like {{"mcpServers": {{"name": {{"command": …}}}}}}.')

    variables = Variables(file.parent, document.get("inputs"))
    servers = {}
    for name, entry in entries.items():
        if entry.get("disabled") is True or entry.get("enabled") is False:
            continue
        try:
            servers[name] = _located(ServerConfig.model_validate(variables.expand(entry)), file.parent)
        except SetupError as error:
            raise SetupError(f"{file}, server {name}: {error.message}") from None
        except ValidationError as error:
            raise SetupError(f"{file}, server {name}: {describe(error.errors())}") from None
    return servers


def _entries(document: Any) -> dict[str, dict[str, Any]] | None:
    if not isinstance(document, dict):
        return None
    groups = [document[name] for name in _GROUPS if name in document]
    if not groups or not all(isinstance(group, dict) for group in groups):
        return None
    entries = {name: entry for group in groups for name, entry in group.items()}
    return entries if all(isinstance(entry, dict) for entry in entries.values()) else None


def _located(server: ServerConfig, folder: Path) -> ServerConfig:
    """With its paths taken from the agent folder, and its `envFile` read."""
    env = server.env
    if server.env_file:
        env_file = folder / server.env_file.expanduser()
        try:
            with env_file.open(encoding="utf-8-sig") as stream:
                stored = dotenv_values(stream=stream)
        except (OSError, UnicodeDecodeError):
            raise SetupError(f"the envFile {env_file} cannot be read as UTF-8 text.") from None
        env = {name: value for name, value in stored.items() if value is not None} | env
    return server.model_copy(update={"cwd": folder / server.cwd.expanduser(), "env": env})
