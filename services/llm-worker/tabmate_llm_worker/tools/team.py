"""The tools in an agent folder's `tools.py`."""

import importlib.util
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType

from tabmate.agent_folder.tools import options_of
from tabmate.errors import SetupError
from tabmate_llm_worker.tools.functions import as_tool
from tabmate_llm_worker.tools.tool import Tool

_MODULE = "tabmate_agent_tools"


def team_tools(folder: Path) -> list[Tool]:
    file = folder / "tools.py"
    if not file.is_file():
        return []
    tools = {}
    for function in vars(_run(file)).values():
        options = options_of(function)
        if not options:
            continue
        name = function.__name__
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise SetupError(f"{file}: providers take only ASCII letters, digits and _ in a name, not {name}.")
        try:
            tools[name] = as_tool(function, options)
        except Exception as error:
            cause = str(error).split(". ")[0].splitlines()[0]
            raise SetupError(f"{file}: the parameters of {name} cannot be given to a model: {cause}.") from None
    return list(tools.values())


def _run(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_MODULE, file)
    assert spec and spec.loader  # noqa: PT018 - a .py file always has both
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))  # last, so that a file beside it cannot take a library's place
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        raise SetupError(f"{error.filename or file}, line {error.lineno or 1}: {error.msg}.") from None
    except Exception as error:
        line = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        raise SetupError(f"{file}, line {(line or [1])[-1]}: {type(error).__name__}: {error}") from None
    return module
