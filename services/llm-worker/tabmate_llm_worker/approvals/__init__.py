"""Asking first. A call that needs approval ends the answer, and the session's next message decides on it."""
