"""Which of the past goes into the prompt, and in what form."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

from tabmate.jobs import questions
from tabmate.stores.sessions import Turn
from tabmate_llm_worker.knowledge.citing import without_sources
from tabmate_llm_worker.model.replies import Message, ToolCall, assistant_message, estimate_tokens
from tabmate_llm_worker.prompt import tool_message
from tabmate_llm_worker.shortening import shorten
from tabmate_llm_worker.waiting import without_notices


@dataclass(frozen=True)
class Window:
    messages: int
    tokens: int

    @property
    def turns(self) -> int:
        return self.messages // 2

    def start(self, latest: Sequence[Turn], count: int) -> int:
        """The number of the first turn in the prompt, of `count` in all.

        Turns leave half a window at a time. In between, each prompt begins like the last, which a provider has cached.
        """
        block = max(1, math.ceil(self.turns / 2))
        first = count - len(latest)
        earliest = max(0, count - self.turns, first)
        start = min(count, math.ceil(earliest / block) * block)
        sizes = [estimate_tokens(turn_messages(turn)) for turn in latest]
        while start < count - 1 and sum(sizes[start - first :]) > self.tokens:
            start += block if start + block < count else 1
        return start

    def of_session(self, latest: Sequence[Turn], count: int) -> list[list[Message]]:
        """One list for each turn."""
        first = count - len(latest)
        kept = latest[self.start(latest, count) - first :]
        return [self._shortened(turn_messages(turn)) for turn in kept]

    def of_caller(self, messages: Sequence[questions.Message]) -> list[list[Message]]:
        """A caller's own history has no summary behind it, so the window stays full."""
        spoken: list[Message] = []
        for message in messages:
            text = without_sources(without_notices(message.content)) if message.role == "assistant" else message.content
            if text and message.role != "system":
                spoken.append({"role": message.role, "content": text})
        kept = spoken[max(0, len(spoken) - self.messages) :]
        while len(kept) > 2 and estimate_tokens(kept) > self.tokens:
            del kept[0]
        return [[message] for message in self._shortened(kept)]

    def _shortened(self, messages: list[Message]) -> list[Message]:
        """The last turn stays even when it alone is over the budget, with the middle of its long messages cut."""
        if estimate_tokens(messages) <= self.tokens:
            return messages
        share = 3 * self.tokens // len(messages)
        return [{**one, "content": shorten(one["content"], share)} if one["content"] else one for one in messages]


def turn_messages(turn: Turn) -> list[Message]:
    messages: list[Message] = [{"role": "user", "content": turn.question}]
    if turn.calls:
        # Providers reuse ids, and refuse a prompt that has one twice.
        ids = [hashlib.sha256(f"{turn.id}{n}".encode()).hexdigest()[:9] for n in range(len(turn.calls))]
        pairs = list(zip(ids, turn.calls, strict=True))
        messages.append(assistant_message("", [ToolCall(id, call.name, call.arguments) for id, call in pairs]))
        messages += [tool_message(id, call.result) for id, call in pairs]
    return [*messages, {"role": "assistant", "content": without_sources(turn.answer) or "(No answer.)"}]
