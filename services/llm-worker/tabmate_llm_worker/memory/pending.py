"""An exchange whose answer is under way."""

import time
from dataclasses import dataclass, field

from tabmate_llm_worker.search.embeddings import QueryVector


@dataclass
class PendingExchange:
    """What recalling for an answer leaves for remembering it."""

    session: str = ""
    began: float = field(default_factory=time.monotonic)
    query: QueryVector | None = None
    """The question's vector, which is also the exchange's. So an answer costs one embedding."""
    given: list[str] = field(default_factory=list)
    """The ids of the memories that were recalled."""
