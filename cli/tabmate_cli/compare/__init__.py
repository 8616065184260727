"""`tabmate compare`: what got slower between two recordings, and where."""
