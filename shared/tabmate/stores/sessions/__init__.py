"""Sessions: their turns, their summary, and what they have yet to be told."""

from tabmate.stores.sessions.store import Conversation, Session, Sessions
from tabmate.stores.sessions.turns import Call, Turn

__all__ = ["Call", "Conversation", "Session", "Sessions", "Turn"]
