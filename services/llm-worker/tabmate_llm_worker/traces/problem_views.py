"""Answers about problems, written by code."""

from collections.abc import Sequence

from tabmate.analysis.wording import counted, duration, line
from tabmate.markdown.findings import console_link, in_full, waterfall_link
from tabmate.markdown.formatting import cell, paragraphs, table, text
from tabmate.problems.problem import Problem
from tabmate.problems.proof import waiting_for
from tabmate.stores.traces.entries import ListedTrace
from tabmate_llm_worker.traces.views import View

_ROWS = 10


def title(problem: Problem) -> str:
    return f"**{problem.finding.title}** in {text(problem.route, 80) or '(unnamed)'}"


def listing(problems: Sequence[Problem], base_url: str) -> View:
    if not problems:
        return View("No problem has been found in the last 30 days.")
    rows = ([_name(problem), f"{problem.count:,}", duration(problem.lost_ms)] for problem in problems[:_ROWS])
    return View(
        paragraphs(
            f"{counted(len(problems), 'problem')}, failures first and then by the time at stake:",
            table(["Problem", "Seen", "At stake"], rows),
            console_link("See them all", base_url, "problems"),
        )
    )


def one(problem: Problem, examples: Sequence[ListedTrace], base_url: str) -> View:
    history = ", ".join(f"{change.event} on {change.at:%Y-%m-%d %H:%M}" for change in problem.history[-5:])
    return View(
        paragraphs(
            f"{title(problem)} is {problem.status}. It was seen in {counted(problem.count, 'request')}, "
            f"last on {problem.last_seen:%Y-%m-%d %H:%M}, and has cost up to {duration(problem.lost_ms)} in all.",
            _standing(problem),
            in_full(problem.finding, problem.route),
            f"It was {history} (UTC).",
            *(waterfall_link(example.token, base_url) for example in examples[:1]),
            console_link("See its history", base_url, f"problems/{problem.id}"),
        )
    )


def _standing(problem: Problem) -> str:
    fix = problem.fix
    if not fix:
        return f"**Before it counts as fixed:** {waiting_for(problem)}"
    if fix.after_ms is None:
        return f"It was marked fixed by {text(fix.by or '', 80)}."
    return f"The request took {duration(fix.before_ms)} before the fix, and {duration(fix.after_ms)} after."


def _name(problem: Problem) -> str:
    parts = [f"**{problem.finding.title}** in {cell(line(problem.route, 60))}"]
    if problem.finding.code:
        parts.append(cell(str(problem.finding.code)))
    if problem.status != "open":
        parts.append(problem.status)
    return " · ".join([*parts, problem.id[:6]])
