"""A question and its answer as the text of one memory."""

from tabmate_llm_worker.shortening import shorten

_QUESTION, _ANSWER = "User: ", "\nAssistant: "
KEPT_OF_EACH = 1_000


def compose(question: str, answer: str) -> str:
    return _QUESTION + shorten(question, KEPT_OF_EACH) + _ANSWER + shorten(answer, KEPT_OF_EACH)


def question_of(text: str) -> str:
    return text.removeprefix(_QUESTION).partition(_ANSWER)[0]


def with_answer_cut(text: str, limit: int) -> str:
    question, label, answer = text.partition(_ANSWER)
    return question + label + shorten(answer, limit)


def without_labels(text: str) -> str:
    """The labels are the same in every exchange, and would make them all look alike."""
    return text.removeprefix(_QUESTION).replace(_ANSWER, "\n", 1)


def opening(text: str) -> str:
    """Enough to tell what it is about. Embedding costs by the word."""
    question, _, answer = text.removeprefix(_QUESTION).partition(_ANSWER)
    return f"{shorten(question, 400)}\n{answer[:160]}"
