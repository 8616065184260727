"""The way into a Python process, which must not stop the app."""

import importlib
import importlib.util
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def start() -> None:
    """Called by the `sitecustomize.py` beside this, or, as its own hides ours, by `opentelemetry-instrument`."""
    if "tabmate_probe" in sys.modules:
        return
    try:
        # The folder that holds the package may hold all of Tabmate's libraries too, so it stays off the path.
        spec = importlib.util.spec_from_file_location("tabmate_probe", _PACKAGE / "__init__.py")
        assert spec
        assert spec.loader
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
        importlib.import_module("tabmate_probe.auto.start").start()
    except Exception as error:
        print(f"tabmate: tracing could not start ({error!r}). The app goes on without it.", file=sys.stderr)
