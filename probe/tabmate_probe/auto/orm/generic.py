"""Code that builds the queries of many models, such as `self.model.objects.all()` in a base view or a repository.

A relation that is named there would break every other model, so the change belongs in a caller or in a subclass.
"""

from __future__ import annotations

import inspect
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from tabmate_probe.definitions import class_place, function_name, variables_in


def is_generic(frame: FrameType, model: type, callee: FrameType | None) -> bool:
    """Whether the function is given the model, and does not name it. `callee` is the generic one that it called."""
    code, variables = frame.f_code, variables_in(frame)
    receiver = variables.get(code.co_varnames[0]) if code.co_argcount else None
    owner = _owner(frame, receiver)
    if owner and _is_bound_to(owner, model):
        return False
    for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        if variables.get(name) is model:
            return True
    if owner is None:
        return False
    if callee and receiver_of(callee) is receiver:
        return owner is not special_class(callee, model)
    return not _names_for(model, receiver).isdisjoint(code.co_names)


def special_class(frame: FrameType, model: type) -> type | None:
    """The subclass that this generic method is running for, if that serves only this model or has no subclasses."""
    receiver = receiver_of(frame)
    owner = _owner(frame, receiver)
    if owner is None or issubclass(type(receiver), type):
        return None
    # A framework may make a last subclass at run time.
    written = next((one for one in type(receiver).__mro__ if class_place(one)), owner)
    heirs: list[type] = type.__subclasses__(written)
    is_special = _is_bound_to(written, model) or not any(class_place(heir) for heir in heirs)
    return written if is_special and written is not owner else None


def receiver_of(frame: FrameType) -> Any:
    code = frame.f_code
    return variables_in(frame).get(code.co_varnames[0]) if code.co_argcount else None


def parameters_of(method: Any) -> tuple[str, ...]:
    """Those that an override has to take and pass on."""
    code: CodeType = method.__code__
    has_more = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS) or code.co_kwonlyargcount
    return ("*args", "**kwargs") if has_more or method.__defaults__ else code.co_varnames[1 : code.co_argcount]


def _owner(frame: FrameType, receiver: Any) -> type | None:
    """The class in which the function is written."""
    name = function_name(frame).rpartition(".")[0]
    heir: type = receiver if issubclass(type(receiver), type) else type(receiver)
    return _base_named(heir, name, frame.f_globals.get("__name__")) if name else None


@lru_cache(maxsize=1024)
def _base_named(heir: type, name: str, module: str) -> type | None:
    return next((one for one in heir.__mro__ if one.__qualname__ == name and one.__module__ == module), None)


def _names_for(model: type, receiver: Any) -> frozenset[str]:
    """The attributes in which an object or a class holds the model. No property is run."""
    heir: Any = type(receiver)
    if issubclass(type(receiver), type):
        return _class_names_for(model, receiver)
    own = object.__getattribute__(receiver, "__dict__") if heir.__dictoffset__ else {}
    names = _class_names_for(model, heir).difference(own)
    return names.union([name for name, value in list(own.items()) if value is model])


@lru_cache(maxsize=1024)
def _class_names_for(model: type, heir: type) -> frozenset[str]:
    attributes = {name: value for base in heir.__mro__[::-1] for name, value in vars(base).items()}
    return frozenset(name for name, value in attributes.items() if value is model)


@lru_cache(maxsize=1024)
def _is_bound_to(owner: type, model: type) -> bool:
    """Whether the class is the model, has it as an attribute, or names it in `__init__`."""
    initialiser = getattr(vars(owner).get("__init__"), "__code__", None)
    if owner is model or (initialiser and model.__name__ in initialiser.co_names):
        return True
    return any(value is model for base in owner.__mro__ for value in vars(base).values())
