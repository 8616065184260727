"""What a tool is to the agent, wherever it came from, and how a call of one is made safe."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import structlog

from tabmate import Context
from tabmate.agent_folder.tools import DEFAULT_TIMEOUT
from tabmate.errors import TabmateError, Unavailable
from tabmate.jobs.events import Text
from tabmate.runtime import metrics
from tabmate.runtime.telemetry import span
from tabmate.text import well_formed
from tabmate_llm_worker.tools.outcomes import CutOff, Failure, Outcome, Shown, Success
from tabmate_probe.masking.secrets import mask_secrets

log = structlog.get_logger()

_LONGEST_ERROR = 4000


class Unanswered(Unavailable):
    """A call was sent to a server, which went away before it replied."""


@dataclass(frozen=True)
class Patience:
    """For an approved change that passes its timeout and cannot be cancelled."""

    on_late: Callable[[], None]
    on_left: Callable[[asyncio.Task[Outcome]], Awaitable[None]]
    """Takes over a call that is no longer waited for."""
    seconds: float = 120
    """How long past its timeout it is waited for, well within an answer's ten minutes."""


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
    confirm: bool = False
    """Whether the user must approve each call."""
    read_only: bool = False
    """Whether it is known to change nothing, on a server or in the user's page. Any other tool may."""
    idempotent: bool = False
    """Whether a second call with the same arguments changes nothing more."""
    roles: frozenset[str] | None = None
    """It is only for users who have one of these. None is for everyone."""
    preview: Callable[[dict[str, Any]], dict[str, Any] | Failure] = lambda arguments: arguments
    """The values that a call with these arguments would run with, defaults included, or why it could not run."""
    is_exempt: Callable[[dict[str, Any]], bool] = lambda _: False
    """For a tool of several actions: whether a call with these arguments needs no approval, as when it only reads."""
    remembers: Callable[[dict[str, Any]], str] = lambda _: ""
    """The text that a call with these arguments would put into the user's memory."""
    can_be_cancelled: bool = False
    """An `async` function can. A thread or a server goes on with its work."""

    def is_for(self, roles: Collection[str]) -> bool:
        return self.roles is None or not self.roles.isdisjoint(roles)

    @property
    def is_repeatable(self) -> bool:
        return self.read_only or self.idempotent

    @cached_property
    def declaration(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}

    async def call(
        self, arguments: dict[str, Any], context: Context, most_characters: int, patience: Patience | None = None
    ) -> Outcome:
        """Never raises: a failure is a result that the model can act on."""
        outcome = await self._run_apart(
            arguments, context, None if self.read_only or self.can_be_cancelled else patience
        )
        metrics.TOOL_CALLS.labels(self.name, "failed" if isinstance(outcome, Failure | CutOff) else "ok").inc()
        if isinstance(outcome, Failure | CutOff):
            return replace(outcome, reason=_clipped(outcome.reason, most_characters))
        text = _clipped(outcome.text, most_characters)
        if self.verbatim and isinstance(outcome, Success):
            return Shown(text, [Text(text=text)])
        return replace(outcome, text=text)

    async def _run_apart(self, arguments: dict[str, Any], context: Context, patience: Patience | None) -> Outcome:
        """In a task of its own, so that a cancellation which the tool causes, or ignores, is not the job's."""
        task = asyncio.create_task(self._run(arguments, context))
        seconds = self.timeout
        try:
            await asyncio.wait([task], timeout=seconds)
            if patience and not task.done():
                patience.on_late()
                await asyncio.wait([task], timeout=patience.seconds)
                seconds += patience.seconds
        finally:
            unfinished = not task.done()
            if patience and unfinished:
                await patience.on_left(task)
            else:
                task.cancel()
        if unfinished:
            log.warning("A tool failed.", tool=self.name, cause="timeout")
            return self._without_result(f"{self.name} did not finish within {seconds:g} seconds.")
        if task.cancelled():
            log.warning("A tool failed.", tool=self.name, cause="CancelledError")
            return Failure(f"CancelledError: {self.name} awaited something that was cancelled.", from_tool=True)
        return task.result()

    def _without_result(self, reason: str) -> Outcome:
        if self.read_only:
            return Failure(reason)
        return CutOff(f"{reason} The call may have taken effect, or still may. Check before you repeat it.")

    async def _run(self, arguments: dict[str, Any], context: Context) -> Outcome:
        try:
            with span(f"execute_tool {self.name}", {"gen_ai.tool.name": self.name}):
                return await self.function(arguments, context)
        except asyncio.CancelledError:
            raise
        except Unanswered as error:
            return self._without_result(error.message)
        except TabmateError as error:
            return Failure(error.message)
        except BaseException as error:  # `sys.exit()` in a tool must not end the worker
            # The error's own words may hold the user's, so the log gets only where it came from.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = type(error).__name__
            log.warning("A tool failed.", tool=self.name, cause=f"{kind} at {frame.filename}:{frame.lineno}")
            return tool_failure(f"{kind}: {error}")


def tool_failure(message: str) -> Failure:
    """For words that a tool or its server wrote. The model may repeat them, so credentials are taken out."""
    return Failure(mask_secrets(message[:_LONGEST_ERROR]), from_tool=True)


def _clipped(text: str, most_characters: int) -> str:
    kept = well_formed(text[:most_characters])
    left_out = len(text) - len(kept)
    return f"{kept}\n[{left_out:,} more characters are left out.]" if left_out else kept
