"""What is looked up for a question and put in front of it, marked as data."""

from collections.abc import Sequence
from datetime import UTC, datetime

from tabmate.jobs.knowledge import Passage
from tabmate.jobs.memories import Memory
from tabmate_llm_worker.knowledge import citing
from tabmate_llm_worker.prompt import as_data
from tabmate_llm_worker.shortening import shorten
from tabmate_llm_worker.traces.digest import (
    digest,
    digest_of_call,
    digest_of_problem,
    digest_of_runs,
    gist,
    gist_of_call,
)
from tabmate_llm_worker.traces.lookup import Subject

_BRIEF_ANSWER_CHARACTERS = 100


def background(
    memories: Sequence[Memory],
    passages: Sequence[Passage],
    subject: Subject,
    notes: Sequence[str],
    room: int,
    *,
    brief: bool = False,
) -> list[str]:
    """`room` is the characters that the page's notes may take. What depends on the question's words comes last."""
    of_trace, of_call = (gist, gist_of_call) if brief else (digest, digest_of_call)
    parts = {
        "What the user's page sent, oldest first:": "\n".join(shorten(note, room // len(notes)) for note in notes),
        "The address of the user's page:": subject.address,
        "The problem that the user asks about:": digest_of_problem(subject.problem) if subject.problem else "",
        "The latest trace of the user's app:": "".join(of_trace(trace.summary) for trace in subject.traces[:1]),
        "Other requests that the page made:": "\n".join(of_call(call.summary) for call in subject.traces[1:]),
        "Requests that the page made more than once:": "\n".join(map(digest_of_runs, subject.repeated)),
        **_remembered(memories, brief=brief),
        "From the team's documents:": citing.for_model(passages),
    }
    return [f"{label}\n{as_data(text)}" for label, text in parts.items() if text]


def _remembered(memories: Sequence[Memory], *, brief: bool) -> dict[str, str]:
    if brief:  # a date is 12 tokens
        return {"What you remember of this user:": "\n".join(map(_mostly_the_users_words, memories))}
    dated = (f"[{memory.created_at:%Y-%m-%d}] {memory.text}" for memory in memories)
    return {f"What you remember of this user (today is {datetime.now(UTC):%Y-%m-%d}):": "\n".join(dated)}


def _mostly_the_users_words(memory: Memory) -> str:
    from tabmate_llm_worker.memory import exchanges  # only with memory on, since its package brings numpy

    return memory.text if memory.kind == "fact" else exchanges.with_answer_cut(memory.text, _BRIEF_ANSWER_CHARACTERS)
