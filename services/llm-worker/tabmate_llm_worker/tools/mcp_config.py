"""An agent folder's `mcp.json`, in the `mcpServers` form that other MCP clients read."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, Field, ValidationError, field_validator, model_validator

from tabmate.agent_folder.folder import read_json
from tabmate.errors import SetupError, describe

if TYPE_CHECKING:
    from mcp import types

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class ServerConfig(BaseModel, coerce_numbers_to_str=True):
    """A program to start, or an address to call. Other clients' own fields are ignored."""

    command: str | None = None
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: Path = Path()
    url: str | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"), repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    type: str = ""
    included: list[str] | None = Field(None, validation_alias="includeTools")
    excluded: list[str] = Field([], validation_alias=AliasChoices("excludeTools", "disabledTools"))
    confirm: bool | Literal["writes"] | list[str] = False
    roles: frozenset[str] | None = None

    def offers(self, tool: str) -> bool:
        return tool not in self.excluded and (self.included is None or tool in self.included)

    def needs_approval(self, tool: "types.Tool") -> bool:
        if self.confirm == "writes":
            return not is_read_only(tool)
        if isinstance(self.confirm, list):
            return tool.name in self.confirm
        return self.confirm

    @field_validator("confirm", mode="before")
    @classmethod
    def _known_form(cls, confirm: object) -> object:
        if not (isinstance(confirm, bool | list) or confirm == "writes"):
            raise ValueError('must be true, false, "writes", or a list of the names of tools')
        return confirm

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
    document = read_json(file)
    entries = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        raise SetupError(f'{file} must look like {{"mcpServers": {{"name": {{"command": …}}}}}}.')

    variables = {**dotenv_values(".env", encoding="utf-8-sig"), **os.environ}
    servers = {}
    for name, entry in entries.items():
        if entry.get("disabled") is True:
            continue
        try:
            server = ServerConfig.model_validate(_expanded(entry, variables))
        except KeyError as unset:
            raise SetupError(f"{file}, server {name}: the variable {unset.args[0]} is not set.") from None
        except ValidationError as error:
            raise SetupError(f"{file}, server {name}: {describe(error.errors())}") from None
        servers[name] = server.model_copy(update={"cwd": file.parent / server.cwd.expanduser()})
    return servers


def _expanded(value: Any, variables: Mapping[str, str | None]) -> Any:
    """With `${NAME}` and `${NAME:-default}` filled in, so that the file need hold no secret."""

    def fill(match: re.Match[str]) -> str:
        if (found := variables.get(match[1]) or match[2]) is None:
            raise KeyError(match[1])
        return found

    match value:
        case str():
            return _VARIABLE.sub(fill, value)
        case list():
            return [_expanded(item, variables) for item in value]
        case dict():
            return {key: _expanded(item, variables) for key, item in value.items()}
    return value
