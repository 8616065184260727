"""An exchange whose answer is under way."""

import time
from dataclasses import dataclass, field

from tabmate.bus.run import Run
from tabmate.jobs.questions import Question
from tabmate_llm_worker.search.embeddings import QueryVector

_RECALLED = "recalled"


@dataclass
class PendingExchange:
    """What recalling for an answer leaves for remembering it."""

    session: str = ""
    began: float = field(default_factory=time.monotonic)
    query: QueryVector | None = None
    """The question's vector, which is also the exchange's. So an answer costs one embedding."""
    given: list[str] = field(default_factory=list)
    """The ids of the memories that were recalled."""

    def span_attempts(self, run: Run) -> None:
        """Count from the job's start, and add what earlier attempts recalled: their text is part of the answer."""
        if run.attempt > 1:
            self.began = run.deadline - Question.seconds
        self.given += run.checkpoints.get(_RECALLED, [])
        if self.given:
            run.checkpoint(_RECALLED, self.given)
