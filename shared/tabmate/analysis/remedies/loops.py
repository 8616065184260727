"""The remedy for a loop over the rows of a result, from what the ORM was doing for each row."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.call_sites import CallSite
from tabmate.analysis.remedies import hibernate, javascript
from tabmate.analysis.remedies.loading import is_loadable, loadings
from tabmate.analysis.report import Remedy
from tabmate.analysis.row_loops import Place, RowLoop

_WRITE = re.compile(
    r"""(insert|update|delete)\b(?:\s+(?:or \w+|ignore|into|from)\b)*\s+["`\[]?([\w.]+)""", re.IGNORECASE
)
_BULK = {
    ("django", "insert"): "bulk_create(…)",
    ("django", "update"): "bulk_update(…)",
    ("django", "delete"): "filter(pk__in=…).delete()",
    ("sqlalchemy", "insert"): "session.execute(insert(…), rows)",
    ("sqlalchemy", "update"): "session.execute(update(…), rows)",
    ("sqlalchemy", "delete"): "session.execute(delete(…).where(….in_(ids)))",
}


class Diagnosis(NamedTuple):
    remedy: Remedy
    fact: str  # a sentence for the finding's detail
    advice: str  # with nothing from the trace in it


def by_result(calls: Iterable[Call]) -> list[list[RowLoop]]:
    """What was done for the rows of each result, each thing once, in the order in which it first showed."""
    results: dict[int, dict[RowLoop, None]] = {}
    for call in calls:
        if loop := call.span.row_loop:
            results.setdefault(loop.result, {})[loop] = None
    return [list(loops) for loops in results.values()]


def diagnose(calls: Sequence[Call]) -> Diagnosis | None:
    """None unless the probe saw these calls made for the rows of a result."""
    made_for_rows = [(call, call.span.row_loop) for call in calls if call.span.row_loop]
    if not made_for_rows:
        return None
    if javascript.is_of_node(made_for_rows[0][1]):
        return Diagnosis(*javascript.diagnose(made_for_rows))
    if made_for_rows[0][1].orm == "hibernate":
        return Diagnosis(*hibernate.diagnose(by_result(calls)[0]))
    # A prefetch removes reads whatever else the loop does, so it is the first thing to do.
    for loops in by_result(calls):
        if loadable := [loop for loop in loops if is_loadable(loop)]:
            return _load_with_the_rows(loadable)
    for call, loop in made_for_rows:
        if write := _WRITE.match(call.span.statement):
            change = None if loop.raw else _BULK[loop.orm, write[1].lower()]
            advice = (
                "Collect the rows in the loop, and write them with one call after it. "
                "A bulk write runs none of the model's own save or delete code, nor its hooks."
            )
            return Diagnosis(
                _remedy(write[2], change, call.span.code), f"It writes once for each {_row(loop)}.", advice
            )
    return _other_read(*made_for_rows[0])


def _load_with_the_rows(loops: list[RowLoop]) -> Diagnosis:
    outermost = min(len(loop.places[0].path) if loop.places else 1 for loop in loops)
    named = [loop for loop in loops if not loop.places or len(loop.places[0].path) == outermost]
    subject = ", ".join(dict.fromkeys(str(loop.step) for loop in named))
    first = named[0]
    doing = {"count": "counted", "exists": "looked up"}.get(first.how, "loaded")
    fact = f"{first.step} is {doing} for each {_row(first)}."
    best = next(iter(loadings(loops)), None)
    if best is None:
        return Diagnosis(_remedy(subject, None, None), fact, "Load it with the query that fetches the rows.")
    change, advice = (
        str(best),
        "Load it with the query that fetches the rows. `tabmate fix` writes that, if the tests prove it.",
    )
    if best.place.form == "class":
        fact += f" {best.place.function} inherits that query: override {best.place.method}()."
    if best.place.form == "generic":
        advice = (
            "Load it with the query that fetches the rows. That line serves other models too, so pass the change in."
        )
    elif best.counts:
        advice = "Count in the query that fetches the rows, and read the annotation in place of `count()`."
    elif len(loops) == 1 and first.how == "exists" and first.annotation and len(best.relations[0]) == 1:
        change = f"annotate(has_{first.annotation.lookup}=Exists(…))"
        advice = "Ask in the query that fetches the rows, and read the annotation in place of `exists()`."
    return Diagnosis(_remedy(subject, change, best.place), fact, advice)


def _other_read(call: Call, loop: RowLoop) -> Diagnosis:
    place = loop.places[0] if loop.places else None
    subject = str(loop.step) if loop.step else None
    match loop.how:
        case "altered":
            lookup = "__".join(step.name for step in place.path) if place else "…"
            change = f'prefetch_related(Prefetch("{lookup}", queryset=…, to_attr="…"))'
            method = f"{loop.method}()"
            fact = f"{subject} is queried with {method} for each {_row(loop)}."
            if loop.prefetched:
                fact = f"{subject} is prefetched, but {method} bypasses the prefetch and queries for each row."
            advice = (
                "Only `all()` uses a prefetch. Move the filter or the order into a `Prefetch` and read its "
                "attribute, or prefetch the relation and pick from `all()` in Python."
            )
            return Diagnosis(_remedy(subject, change, place), fact, advice)
        case "expired":
            fact = f"A commit expired each {_row(loop)}, so each is read again."
            advice = (
                "Commit before the rows are fetched or after they have been used, "
                "or make the session with `expire_on_commit=False`."
            )
            change = "Commit before the rows are fetched, or after they are used"
            return Diagnosis(_remedy(subject, change, loop.cause), fact, advice)
        case "same":
            fact = f"It runs with the same values for each {_row(loop)}."
            remedy = _remedy(None, "Run it once, before the loop", call.span.code)
            return Diagnosis(remedy, fact, "Make the query once, before the loop, and reuse its result.")
        case _:
            advice = "Fetch what all the rows need with one query before the loop: a join, an IN or an annotation."
            fact, code, built = f"It runs once for each {_row(loop)}.", call.span.code, loop.cause
            # A lazy query may run far from the line that builds it.
            if built and not (code and (code.file, code.function) == (built.file, built.function)):
                fact += f" It is built at {built.file}:{built.line}."
            return Diagnosis(_remedy(None, None, built or code), fact, advice)


def _row(loop: RowLoop) -> str:
    built = next((place for place in loop.places if place.form != "prefetch_call"), None)
    return f"row of the query at {built.file}:{built.line}" if built else "row of one result"


def _remedy(subject: str | None, change: str | None, where: Place | CallSite | None) -> Remedy:
    if where is None:
        return Remedy(subject=subject, change=change)
    return Remedy(subject=subject, change=change, file=where.file, line=where.line, function=where.function or None)
