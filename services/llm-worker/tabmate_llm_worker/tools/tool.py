"""What a tool is to the agent, wherever it came from, and how a call of one is made safe."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import structlog

from tabmate import Context
from tabmate.agent_folder.tools import DEFAULT_TIMEOUT
from tabmate.errors import TabmateError
from tabmate.jobs.events import Text
from tabmate.runtime import metrics
from tabmate.runtime.telemetry import span
from tabmate_llm_worker.tools.outcomes import Failure, Outcome, Shown, Success

log = structlog.get_logger()


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""
    function: Callable[[dict[str, Any], Context], Awaitable[Outcome]]
    timeout: float = DEFAULT_TIMEOUT
    verbatim: bool = False
    """Whether the user is shown the result as it is, where the tool shows nothing of its own."""

    @cached_property
    def declaration(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}

    async def call(self, arguments: dict[str, Any], context: Context, most_characters: int) -> Outcome:
        """Never raises: a failure is a result that the model can act on."""
        try:
            async with asyncio.timeout(self.timeout) as limit:
                with span(f"execute_tool {self.name}", {"gen_ai.tool.name": self.name}):
                    outcome = await self.function(arguments, context)
        except TabmateError as error:
            outcome = Failure(error.message)
        except (Exception, SystemExit) as error:
            # The error's own words may hold the user's, so the log gets only where it came from.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            cause = "timeout" if limit.expired() else f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
            log.warning("A tool failed.", tool=self.name, cause=cause)
            timed_out = f"{self.name} did not finish within {self.timeout:g} seconds."
            outcome = Failure(timed_out if limit.expired() else f"{type(error).__name__}: {error}")
        metrics.TOOL_CALLS.labels(self.name, "failed" if isinstance(outcome, Failure) else "ok").inc()
        if isinstance(outcome, Failure):
            return replace(outcome, reason=_clipped(outcome.reason, most_characters))
        text = _clipped(outcome.text, most_characters)
        if self.verbatim and isinstance(outcome, Success):
            return Shown(text, [Text(text=text)])
        return replace(outcome, text=text)


def _clipped(text: str, most_characters: int) -> str:
    kept = text[:most_characters].encode(errors="replace").decode()
    left_out = len(text) - len(kept)
    return f"{kept}\n[{left_out:,} more characters are left out.]" if left_out else kept
