"""Real processes under seeded, random faults. `docs/operations.md` says what must hold.

Each answer is compared byte for byte. Afterwards each turn must be stored once, no call may have run twice unless it
was idempotent and cut off, no job may be left, every key must expire or be bounded, and no service may have logged
an error.
"""
