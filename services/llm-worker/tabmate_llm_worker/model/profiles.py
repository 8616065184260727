"""What a hosted model and the local one can each be asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    stall_seconds: float = 60
    capacity: int = 400
    """Answers that one worker writes at once."""
    history_tokens: int = 10**9
    tool_output_characters: int = 12_000
    summary_tokens: int = 400
    continues_own_message: bool = False
    """Whether it goes on from a last message that is the assistant's. The others must be asked to."""
    thinking_tokens: int = 25_000
    """What a model that reasons may use on top of the answer's limit. OpenAI advises this much."""
    parallel_calls: bool = True
    can_be_forced: bool = True
    """Whether `tool_choice` makes it call a tool. Under `required`, llama.cpp lets a model talk on without end."""
    is_small: bool = False
    """Such a model calls whatever tool it sees, again and again. So it sees few, and may call one."""


HOSTED = Profile()
# It reads about 50 tokens a second, for one request at a time.
LOCAL = Profile(
    stall_seconds=400,
    capacity=8,
    history_tokens=1200,
    tool_output_characters=2500,
    summary_tokens=120,
    continues_own_message=True,
    thinking_tokens=0,
    parallel_calls=False,
    can_be_forced=False,
    is_small=True,
)
