"""What Tabmate's own tools know of a question, beyond the public `Context`."""

from contextvars import ContextVar

from tabmate.jobs.questions import Question

current_question: ContextVar[Question] = ContextVar("current_question")
"""Each answer runs in a task of its own, and the agent sets this as it begins."""
