"""Gives a slow query its plan. A statement is explained once, and again only when its tables' indexes have changed."""

import hashlib
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tabmate_probe.auto.explain import mysql, postgres, sqlite
from tabmate_probe.auto.explain.sessions import Session, Step, Table
from tabmate_probe.auto.explain.statements import can_be_explained
from tabmate_probe.auto.queries import Query
from tabmate_probe.masking.statements import mask_statement

PLAN, DIGEST = "tabmate.plan", "tabmate.plan.digest"

_SLOW_NS = 50_000_000  # half of the least that is reported by default
_RECHECK_NS = 5_000_000_000
_MOST_STATEMENTS, _MOST_STEPS, _LONGEST_STEP = 500, 60, 300
_REMEMBERED_SECONDS = 14 * 24 * 3600
_SESSIONS = {"postgresql": postgres.session, "sqlite": sqlite.session, "mysql": mysql.session, "mariadb": mysql.session}


@dataclass(slots=True)
class _Statement:
    """One that has been slow."""

    checked: int = 0  # when its tables' indexes were last read
    was_slow: bool = True  # at that time
    has_failed: bool = False
    indexes: str | None = None  # a digest of those that it was explained with
    attributes: dict[str, str] = field(default_factory=dict)


class Explainer:
    """Its `explain` is for `queries.after_query`.

    A query that an index has made quick must still tell of its new plan, also after a restart. So `folder` has an empty
    file for each statement that was slow, named by its digest.
    """

    def __init__(self, folder: Path, digest: Callable[[str], str]) -> None:
        self._folder, self._digest = folder, digest
        self._statements: dict[str, _Statement] = {}
        self._slow_before = _recent_files(folder)
        self._never_slow: set[str] = set()

    def explain(self, query: Query) -> None:
        is_slow = query.end - query.start >= _SLOW_NS
        if not (is_slow or self._statements or self._slow_before):
            return
        system = query.database.system
        if query.exception or system not in _SESSIONS:
            return
        masked = mask_statement(query.statement, system)
        known = self._statements.get(masked) or self._take_up(masked, query, is_slow=is_slow)
        if known is None:
            return
        if not known.has_failed and (is_slow or known.was_slow or query.end - known.checked > _RECHECK_NS):
            known.checked, known.was_slow = query.end, is_slow
            _update(known, query, masked)
        if known.attributes:
            query.attributes |= known.attributes if is_slow else {DIGEST: known.attributes[DIGEST]}

    def _take_up(self, masked: str, query: Query, *, is_slow: bool) -> _Statement | None:
        if not is_slow and (not self._slow_before or masked in self._never_slow):
            return None
        name = self._digest(masked)
        if not is_slow and name not in self._slow_before:
            if len(self._never_slow) >= _MOST_STATEMENTS:
                self._never_slow.clear()
            self._never_slow.add(masked)
            return None
        if len(self._statements) >= _MOST_STATEMENTS or not can_be_explained(query.statement, query.parameters):
            return None
        if is_slow:
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                (self._folder / name).touch()
        return self._statements.setdefault(masked, _Statement())


def _update(known: _Statement, query: Query, masked: str) -> None:
    if not can_be_explained(query.statement, query.parameters):
        return
    names = sorted(set(re.findall(r"\w+", masked.lower())))
    try:
        with _SESSIONS[query.database.system](query) as session:
            if session is None:
                return
            tables = session.tables(names)
            indexes = _short_digest([sorted(table["indexes"]) for table in tables])
            if indexes != known.indexes:
                known.indexes = indexes
                known.attributes = _attributes(session, tables, indexes)
    except Exception:  # not logged, since a database's error may quote a value
        known.has_failed, known.attributes = True, {}


def _attributes(session: Session, tables: list[Table], indexes: str) -> dict[str, str]:
    steps: list[Step] = session.explain()[:_MOST_STEPS]
    for step in steps:
        step["text"] = mask_statement(step["text"])[:_LONGEST_STEP]
    plan = {"steps": steps, "tables": [{**table, "rows": session.size(table)} for table in tables]}
    # Other values may get another plan, so the digest also says whether the indexes are the same.
    digest = f"{_short_digest([step['text'] for step in steps])}-{indexes}"
    return {PLAN: json.dumps(plan), DIGEST: digest} if steps else {}


def _short_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _recent_files(folder: Path) -> set[str]:
    """Their names. Older ones are deleted."""
    names = set()
    with suppress(OSError):
        for file in folder.iterdir():
            if time.time() - file.stat().st_mtime < _REMEMBERED_SECONDS:
                names.add(file.name)
            else:
                file.unlink(missing_ok=True)
    return names
