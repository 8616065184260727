"""What a store of memories must do. It keeps records and knows nothing of ranking."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol

from tabmate.errors import TooLarge
from tabmate.jobs.memories import Memory, MemoryKind
from tabmate_llm_worker.memory import exchanges

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Bounds:
    """How much is kept of one user, and for how long after their last new memory."""

    count: int = 20_000
    bytes: int = 12 * 2**20
    """Of text. It holds the largest batch of facts in any script that takes three bytes for a character."""
    retention: timedelta = timedelta(days=365)

    # What a full memory is cut back to. Exchanges leave in blocks, as each removal makes workers compare lists.

    @property
    def low_count(self) -> int:
        return self.count - self.count // 100

    @property
    def low_bytes(self) -> int:
        return self.bytes - self.bytes // 100

    def full(self) -> TooLarge:
        limits = f"{self.count:,} facts and {self.bytes / 2**20:.3g} MB"
        return TooLarge(f"A user's memory holds at most {limits}, so nothing was stored. Delete some first.")


BOUNDS = Bounds()


@dataclass(frozen=True, slots=True)
class Origin:
    """What an answer could draw on."""

    session: str
    given: tuple[str, ...]
    """The ids of the memories that the model was shown."""


@dataclass(frozen=True, slots=True)
class Record:
    id: str
    kind: MemoryKind
    text: str
    source: str = ""
    """For a fact, the id of the exchange in which it was said."""
    vector: bytes = b""
    """As `Space.pack` writes it. It may be set later."""
    at: int = 0
    """Microseconds since 1970, set by the store. It rises with each of a user's records, so it is also their order."""
    origin: Origin | None = None
    """For an exchange, unless release 0.1.0 stored it."""

    @property
    def said(self) -> str:
        """The fact, or the user's half of the exchange."""
        return self.text if self.kind == "fact" else exchanges.question_of(self.text)

    def as_memory(self) -> Memory:
        return Memory(id=self.id, text=self.text, kind=self.kind, created_at=to_datetime(self.at))


def to_datetime(at: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


class Store(Protocol):
    """Every method raises `Unavailable` when the database fails."""

    async def add(self, user: str, records: Sequence[Record]) -> list[int]:
        """Append those whose id is new, all or none, and give each record's `at`.

        The oldest exchanges make room. Facts never do: more of them than the bounds allow is `TooLarge`.
        """

    async def ids(self, user: str, after: int = 0) -> tuple[int, list[str]]:
        """As of one instant: how many records there are, and the ids of those later than `after`, oldest first."""

    async def get(self, user: str, ids: Sequence[str]) -> list[Record]:
        """Those that exist, in the order asked for."""

    async def page(self, user: str, limit: int, before: int | None) -> list[Record]:
        """Newest first."""

    async def set_vectors(self, user: str, vectors: Mapping[str, bytes]) -> None:
        """By id. A record that was removed meanwhile stays removed."""

    async def remove(self, user: str, ids: Sequence[str]) -> None: ...

    async def clear(self, user: str) -> None: ...
