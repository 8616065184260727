"""The API for a copilot's own tools. These three names are public; every module below is Tabmate's own."""

from tabmate.agent_folder.flows import Flow
from tabmate.agent_folder.tools import Context, tool

__all__ = ["Context", "Flow", "tool"]
