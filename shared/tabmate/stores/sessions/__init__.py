"""Sessions: their turns, their summary, and what they have yet to be told."""

from tabmate.stores.sessions.store import Conversation, ListedSession, Session, Sessions
from tabmate.stores.sessions.turns import Call, Turn

__all__ = ["Call", "Conversation", "ListedSession", "Session", "Sessions", "Turn"]
