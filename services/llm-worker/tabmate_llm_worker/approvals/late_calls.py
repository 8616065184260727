"""Approved calls that run on after their answer has stopped waiting. No later one of the chat may overtake them."""

import asyncio
from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate import Context
from tabmate.stores.keys import Keys
from tabmate.stores.sessions.notices import Notices
from tabmate_llm_worker.approvals.telling import ended_late
from tabmate_llm_worker.search.task_set import TaskSet
from tabmate_llm_worker.tools.outcomes import CutOff, Failure, Outcome

_RENEW_SECONDS = 5
_MARK_SECONDS = 30  # so that the mark of a worker that has died lapses


class LateCalls:
    def __init__(self, redis: Redis, keys: Keys, tasks: TaskSet) -> None:
        self._redis, self._keys, self._tasks = redis, keys, tasks
        self._notices = Notices(redis, keys)

    async def is_running(self, context: Context) -> bool:
        """Whether another answer of this chat has left one running, on any worker."""
        answer = await self._redis.get(self._key(context))
        return isinstance(answer, bytes) and answer.decode() != context.answer

    async def follow(self, tool: str, context: Context, call: asyncio.Task[Outcome]) -> None:
        """Mark the chat until the call ends, and then tell the user how it did."""
        self._tasks.start(self._follow(tool, context, call))
        await self._mark(context)

    async def _follow(self, tool: str, context: Context, call: asyncio.Task[Outcome]) -> None:
        try:
            while not (await asyncio.wait([call], timeout=_RENEW_SECONDS))[0]:
                await self._mark(context)
        finally:
            call.cancel()
        async with self._redis.pipeline() as pipe:
            pipe.delete(self._key(context))
            if context.session and not (call.cancelled() or isinstance(call.result(), CutOff)):
                news = ended_late(tool, failed=isinstance(call.result(), Failure))
                await self._notices.send(pipe, context.session, news)
            await pipe.execute()

    async def _mark(self, context: Context) -> None:
        with suppress(RedisError):
            await self._redis.set(self._key(context), context.answer, ex=_MARK_SECONDS)

    def _key(self, context: Context) -> str:
        return self._keys.late_call(context.session or "")
