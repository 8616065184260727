"""A made-up app with one fault, whose requests go through the probe's digests, the real analysis and the real tally."""

import itertools
import uuid
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from tabmate.analysis.thresholds import Thresholds
from tabmate.problems.proof import waiting_for
from tabmate.recorder.tally import Tally
from tabmate.stores.counted import Marks
from tabmate.stores.problems import LoadedProblems
from tabmate.stores.routes import LoadedRoutes
from tabmate_interactions.packing import pack_interaction
from tabmate_probe.loaded_code import LoadedCode
from tabmate_probe.sites import Project
from tests.support.trace_builders import encode, flatten, otlp, request, span

KINDS = {"loop": "n_plus_one", "error": "error", "slow": "slow_query"}
FIXES = {
    "loop": ["join", "prefetch"],
    "error": ["in its function", "elsewhere"],
    "slow": ["in its function", "elsewhere"],
}
SOURCE = """\
def other():
    return {other}

def orders():
    return {own}
"""
LINE = 5


@dataclass(frozen=True)
class Code:
    fix: str = ""
    unrelated_edits: int = 0
    has_new_column: bool = False
    has_new_condition: bool = False  # in each query on the loop's table

    @property
    def text(self):
        is_own = self.fix == "in its function"
        return SOURCE.format(other=self, own=is_own)


@dataclass(frozen=True)
class Visit:
    input: str = "usual"  # any other never shows an error or a slow query
    rows: int = 20
    cache: str = ""  # "page" or "rows"
    status: int = 200
    app: str = "shop"
    is_lucky: bool = False  # the error or the slow query does not strike


@dataclass
class History:
    folder: object
    fault: str
    has_probe: bool = True
    method: str = "GET"
    looped_table: str = "items"
    usual_path: str = "/orders"
    listing: str = "FROM orders"
    code: Code = field(default_factory=Code)

    def __post_init__(self):
        loaded = LoadedProblems("team", [], {}, {}, {})
        self.tally = Tally(Marks("team", set()), LoadedRoutes("team", {}, {}, []), loaded)
        self.clock = itertools.count(0, 10_000)
        self.restart()

    def restart(self, settings="", **changes):
        self.code, self.is_warm = replace(self.code, **changes), False
        file = self.folder / "views.py"
        file.write_text(self.code.text)
        self.project = Project(str(self.folder))
        self.loaded = LoadedCode(self.project)
        self.loaded.add(str(file))
        (self.folder / "settings.py").write_text(settings)
        self.loaded.add(str(self.folder / "settings.py"))

    @property
    def problem(self):
        """The one seen last, since a statement with a new column is another problem."""
        problems = [one for one in self.tally.problems.by_id.values() if one.finding.kind == KINDS[self.fault]]
        return max(problems, key=lambda one: one.last_seen)

    @property
    def waits_for(self):
        return waiting_for(self.problem)

    def visit(self, times=1, **how):
        for _ in range(times):
            export = encode(otlp(self._spans(Visit(**how)), uuid.uuid4().hex))
            [trace] = pack_interaction(export, Thresholds(), [], is_file=True).traces
            self.tally.add(trace, None, None, datetime.now(UTC))

    def _spans(self, visit):
        start = now = next(self.clock)
        queries, error = [], None
        for statement, rows, ms, fails in self._queries(visit):
            tags = {"db.statement": statement.replace("items", self.looped_table)}
            if self.has_probe:
                self.project.named_lines.add(("views.py", LINE))
                tags |= {"db.response.returned_rows": rows, "code.file.path": "views.py", "code.line.number": LINE}
                if self.fault == "slow" and "orders" in statement:
                    tags["tabmate.plan.digest"] = "search" if self.code.fix else "scan"
            error = "OperationalError: malformed JSON" if fails else None
            queries.append(span("SELECT", now + 1, ms, kind="client", tags=tags, error=error))
            now += ms + 1
        if error and self.has_probe:  # the framework's page for an error shows the values of the local variables
            queries.append(span("SELECT", now + 1, 1, kind="client", tags={"db.statement": "SELECT * FROM groups"}))
        path = self.usual_path if visit.input == "usual" else f"/orders?{visit.input}"
        tags = {"http.method": self.method, "http.route": "/orders", "http.target": path}
        tags["http.status_code"] = 500 if error else visit.status
        if self.has_probe:
            tags |= {"tabmate.code": self.loaded.listing(), "tabmate.app": visit.app, "tabmate.input": visit.input}
        else:
            tags["service.version"] = self.code.text
        root = request(now - start + 5, *queries, name=f"{self.method} /orders", start=start, tags=tags, error=error)
        spans = flatten(root)
        for one in spans:
            one.service = "app" if self.has_probe else visit.app
        return spans

    def _queries(self, visit):
        """Each with its rows, its time, and whether it fails."""
        if not self.is_warm:
            self.is_warm = True
            yield "SELECT * FROM settings", 1, 1, False
        yield "SELECT * FROM sessions WHERE key = ?", 1, 1, False
        if visit.cache == "page" or visit.status != 200:
            return
        yield "SELECT name FROM tags", 50, 1, False
        condition = " AND NOT deleted" if self.code.has_new_condition else ""
        if self.fault == "loop":
            yield f"SELECT name FROM items WHERE is_featured{condition}", 9, 1, False
        # Another app has the same tables, and never had the fault.
        fix = self.code.fix or (FIXES[self.fault][0] if visit.app != "shop" or visit.input == "eager" else "")
        columns = "id, note" if self.code.has_new_column else "id"
        orders = f"SELECT {columns} {self.listing}" + (" WHERE name LIKE ?" if visit.input == "search" else "")
        if self.fault != "loop":
            shows = not fix and visit.input == "usual" and (visit.rows > 2 or self.fault == "error")
            shows = shows and not visit.is_lucky
            if fix and self.fault == "slow" and not self.has_probe:
                orders += " LIMIT ?"
            yield orders, visit.rows, 1500 if shows and self.fault == "slow" else 2, shows and self.fault == "error"
        elif fix == "its columns":
            yield orders.replace(columns, f"{columns}, items.name"), visit.rows, 2, False
        elif fix == "chunks":
            yield orders, visit.rows, 2, False
            yield from [("SELECT * FROM items WHERE order_id IN (?, ?, ?, ?, ?)", 5, 1, False)] * (visit.rows // 5)
        elif fix == "join":
            yield orders.replace("orders", "orders JOIN items ON order_id = orders.id"), visit.rows, 2, False
        else:
            yield orders, visit.rows, 2, False
            if fix and visit.rows:
                yield f"SELECT * FROM items WHERE order_id IN ({', '.join('?' * visit.rows)})", visit.rows, 2, False
            elif not visit.cache:
                yield from [(f"SELECT {columns} FROM items WHERE order_id = ?{condition}", 1, 1, False)] * visit.rows
