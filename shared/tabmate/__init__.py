"""The API for a copilot's own tools. These three names are public; every module below is Tabmate's own."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tabmate.agent_folder.flows import Flow
    from tabmate.agent_folder.tools import Context, tool
else:

    def __getattr__(name):
        """They are loaded on first use, since `tabmate trace` holds up an app's start with all that it imports."""
        if name not in __all__:
            raise AttributeError(f"module 'tabmate' has no attribute {name!r}")
        return getattr(importlib.import_module(f"tabmate.agent_folder.{'flows' if name == 'Flow' else 'tools'}"), name)


__all__ = ["Context", "Flow", "tool"]
