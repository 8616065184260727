"""Has the local model read the start of the next prompt before it is asked.

On two cores it reads about 40 tokens a second, but it keeps what it has read for a prompt that begins the same way.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from redis.exceptions import RedisError

from tabmate.errors import TabmateError
from tabmate.runtime.tasks import cancel
from tabmate_llm_worker.model.chat import Chat
from tabmate_llm_worker.model.failures import ContextTooLong
from tabmate_llm_worker.model.replies import Meter, Request, TextSink
from tabmate_llm_worker.prompt import Prompt
from tabmate_llm_worker.search.task_set import TaskSet
from tabmate_llm_worker.toolbox import Toolbox

_TRIES, _PAUSE_SECONDS = 12, 10  # the model's process may start later than the worker


class ReadAhead:
    def __init__(self, chat: Chat, toolbox: Toolbox, tasks: TaskSet) -> None:
        self._chat, self._toolbox, self._tasks = chat, toolbox, tasks
        self._reading: asyncio.Task[None] | None = None

    def start(self, foresee: Callable[[], Awaitable[Prompt]], roles: Collection[str] = ()) -> None:
        """The model holds one prompt at a time, so this replaces any other."""
        self.stop()
        self._reading = self._tasks.start(self._read(foresee, roles))

    def stop(self) -> None:
        """A question goes first. The model keeps as much as it has read."""
        if self._reading:
            cancel(self._reading)

    async def _read(self, foresee: Callable[[], Awaitable[Prompt]], roles: Collection[str]) -> None:
        await self._toolbox.servers.started()
        tools = [tool.declaration for tool in self._toolbox.offered("", has_traces=False, roles=roles)]
        request = Request((await foresee()).messages(), tools, sampling={"max_tokens": 1})
        for _ in range(_TRIES):
            try:
                await self._chat.reply(request, Meter(), TextSink())
                return
            except ContextTooLong:
                return
            except (TabmateError, RedisError):
                await asyncio.sleep(_PAUSE_SECONDS)
