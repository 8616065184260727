"""The `${…}` in `mcp.json`: environment variables, so that the file need hold no secret, and editors' own."""

import os
import re
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from tabmate.errors import SetupError

_VARIABLE = re.compile(r"\$\{(?:(?P<kind>env|input):)?(?P<name>[\w./-]+)(?::-(?P<default>[^}]{0,2000}))?\}")


class Variables:
    def __init__(self, folder: Path, inputs: Any) -> None:
        """`inputs` is VS Code's list of values that it would ask its user for."""
        folder = folder.absolute()
        self._environment = {**dotenv_values(".env", encoding="utf-8-sig"), **os.environ}
        self._editors = {
            "workspaceFolder": str(folder),
            "workspaceRoot": str(folder),
            "workspaceFolderBasename": folder.name,
            "cwd": str(folder),
            "userHome": os.environ.get("HOME", str(folder)),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        declared = [one for one in inputs if isinstance(one, dict)] if isinstance(inputs, list) else []
        self._input_defaults = {str(one.get("id")): one.get("default") for one in declared}

    def expand(self, value: Any) -> Any:
        match value:
            case str():
                return _VARIABLE.sub(self._value, value)
            case list():
                return [self.expand(item) for item in value]
            case dict():
                return {key: self.expand(item) for key, item in value.items()}
        return value

    def _value(self, variable: re.Match[str]) -> str:
        kind, name, default = variable.group("kind", "name", "default")
        if kind is None and name in self._editors:
            return self._editors[name]
        if kind == "input":  # a worker has nobody to ask
            default = self._input_defaults.get(name, default)
            name = re.sub(r"\W", "_", name).upper()
        elif not re.fullmatch(r"\w+", name):  # the program's own notation
            return variable[0]
        value = self._environment.get(name) or default
        if value is None:
            purpose = f" It stands in for {variable[0]}." if kind == "input" else ""
            raise SetupError(f"the variable {name} is not set.{purpose}")
        return str(value)
