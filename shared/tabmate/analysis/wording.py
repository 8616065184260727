"""How times, counts and statements are written, in every finding, message and command. All of it is plain text."""

import re

_COLUMNS = re.compile(r"(?i)\A((?>.*?select )).{30,}?(?= from )")


def duration(ms: float) -> str:
    """A time for a sentence, such as `0.42 ms`, `310 ms`, `2.5 s` or `2.0 h`."""
    for least, unit_ms, unit in ((5_400_000, 3_600_000, "h"), (120_000, 60_000, "min"), (999.5, 1000, "s")):
        if ms >= least:
            return f"{ms / unit_ms:.1f} {unit}"
    return f"{ms:.0f} ms" if not 0.01 <= ms < 9.95 else f"{ms:.2g} ms"


def duration_ns(nanoseconds: float) -> str:
    return duration(nanoseconds / 1e6)


def figure(ms: float) -> str:
    """Milliseconds for a table, where the header gives the unit."""
    return f"{ms:.1f}" if ms >= 1 else f"{ms:.2f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def line(value: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    value = " ".join(value.split())
    return value if len(value) <= limit else value[: limit - 1].rstrip() + "…"


def query(statement: str, limit: int) -> str:
    """Like `line`, but the list of columns goes first: an ORM's is long, and the tables and conditions say more."""
    statement = " ".join(statement.split())
    return line(statement if len(statement) <= limit else _COLUMNS.sub(r"\1…", statement), limit)
