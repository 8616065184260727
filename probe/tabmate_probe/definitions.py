"""The names of the app's functions, and the places of its classes."""

import ast
import inspect
import linecache
import sys
from functools import lru_cache
from types import CodeType, FrameType
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int


@lru_cache(maxsize=512)
def class_place(defined: type) -> Place | None:
    try:
        return Place(inspect.getfile(defined), inspect.getsourcelines(defined)[1])
    except (OSError, TypeError):  # it was made at run time
        return None


def function_name(frame: FrameType) -> str:
    """As in `Order.total`. A comprehension or a lambda goes by the function that holds it."""
    code = frame.f_code
    name = code.co_qualname if sys.version_info >= (3, 11) else qualified_name(code)
    if "<" not in name:
        return name
    named = [part for part in name.split(".<locals>.") if not part.startswith("<")]
    return named[-1] if named else name


@lru_cache(maxsize=4096)
def qualified_name(code: CodeType) -> str:
    """What Python 3.11 has in `co_qualname`. The name is part of a problem's id, which no version may change."""
    try:
        module = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:  # it has been edited since
        return code.co_name
    prefix = ""
    for node in ast.walk(module):
        if not isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if node.lineno < code.co_firstlineno <= (node.end_lineno or 0):
            prefix += f"{node.name}." if isinstance(node, ast.ClassDef) else f"{node.name}.<locals>."
    return prefix + code.co_name


def variables_in(frame: FrameType) -> dict[str, object]:
    """Before Python 3.13, reading them fills the dictionary that `locals()` returns, which then keeps them alive."""
    if sys.version_info >= (3, 13) or not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return dict(frame.f_locals)
    if not {"locals", "vars", "exec"}.isdisjoint(frame.f_code.co_names):  # the app may be using that dictionary
        return {}
    shared = frame.f_locals
    variables = dict(shared)
    if frame.f_trace is None:  # a debugger writes it back
        shared.clear()
    return variables
