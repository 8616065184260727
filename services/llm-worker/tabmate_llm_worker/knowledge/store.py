"""What the workers share through Redis: each passage's vector, and what an answer has looked up."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import timedelta

from redis.asyncio import Redis

from tabmate.jobs.questions import Question
from tabmate.stores.keys import Keys
from tabmate_llm_worker.search.vectors import Space

_UNUSED_VECTOR_LIVES = timedelta(days=30)
_CLAIM_LASTS = timedelta(seconds=30)


def vector_name(space: Space, text: str) -> str:
    """The same for the same text and model, whichever file or version of the folder holds it."""
    return hashlib.blake2b(f"v1 {space.dimensions} {space.model}\n{text}".encode(), digest_size=16).hexdigest()


class KnowledgeStore:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys

    async def vectors(self, names: Sequence[str]) -> dict[str, bytes]:
        """Those that exist. Reading one also keeps it."""
        reads = self._redis.pipeline(transaction=False)
        for name in names:
            reads.getex(self._keys.knowledge(f"vector:{name}"), ex=_UNUSED_VECTOR_LIVES)
        return {name: vector for name, vector in zip(names, await reads.execute(), strict=True) if vector}

    async def save_vectors(self, vectors: Mapping[str, bytes]) -> None:
        writes = self._redis.pipeline(transaction=False)
        for name, vector in vectors.items():
            writes.set(self._keys.knowledge(f"vector:{name}"), vector, ex=_UNUSED_VECTOR_LIVES)
        await writes.execute()

    async def claim(self, name: str) -> bool:
        """Whether this worker is the one to make this vector, and the rest of its batch."""
        return bool(await self._redis.set(self._keys.knowledge(f"claim:{name}"), 1, nx=True, ex=_CLAIM_LASTS))

    async def note_found(self, answer: str, passage_ids: Sequence[str]) -> None:
        key = self._keys.knowledge(f"found:{answer}")
        writes = self._redis.pipeline()
        writes.append(key, " ".join(passage_ids) + " ")
        writes.expire(key, Question.seconds)
        await writes.execute()

    async def found(self, answer: str) -> list[str]:
        """The ids of the passages that the tool gave for an answer, on any worker."""
        ids = await self._redis.get(self._keys.knowledge(f"found:{answer}"))
        return ids.decode().split() if isinstance(ids, bytes) else []
