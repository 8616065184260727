"""Acting on a library once the app has imported it, so that the app's own order of imports stays as it is."""

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tabmate_probe.faults import contained

Hook = Callable[[Any], None]

_hooks: dict[str, list[Hook]] = {}


def when_imported(name: str, hook: Hook) -> None:
    """Call `hook` with the module: now if it is loaded, and else as soon as it is."""
    if name in sys.modules:
        _run(hook, sys.modules[name])
        return
    _hooks.setdefault(name, []).append(hook)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def _run(hook: Hook, module: ModuleType) -> None:
    with contained(f"trace {module.__name__}"):
        hook(module)


class _Finder:
    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _hooks or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.discard(name)
        if spec and spec.loader:
            spec.loader = _HookedLoader(spec, spec.loader)
        return spec


class _HookedLoader(Loader):
    def __init__(self, spec: ModuleSpec, loader: Loader) -> None:
        self._spec = spec
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        # Libraries find their data files by the type of their loader.
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        for hook in _hooks.pop(self._spec.name, ()):
            _run(hook, module)


_finder = _Finder()
