"""Whether an action that lacks a page's problem would have shown it, and ran after a change. If not, what it lacks."""

from tabmate.analysis.page.work import FILES, INLINE, act_in
from tabmate.analysis.runs import Run
from tabmate.analysis.work import PageWork, Version
from tabmate.problems.problem import Fault, Problem
from tabmate.problems.same_work import STILL_THERE

_NOT_RUN = "A change of the code, and then {runs} of the same load or click, on the same page."
UNCHANGED = "A change. The page has run without it, but on the same code. Reload the page if you have edited it."
_UNASKED = (
    "Your word. It showed some time after the page had loaded, with no act or request that a later run could repeat. "
    "If it has gone for good, mark the problem fixed."
)
_NO_VERSION = (
    "A report that says which code ran. The page's scripts could not be read, as when another origin serves them. "
    "If it has gone for good, mark the problem fixed."
)
_OTHER_SCRIPT = (
    "A change to its own script, since what was typed or chosen may differ. If a change elsewhere did it, mark the "
    "problem fixed."
)
_OTHER_ADDRESS = "The same act at the same address as one that showed it. The last since the change was at another."
_HARMLESS = (
    "Another run that shows it. The last one passed before the change too. If it has gone for good, mark the problem "
    "fixed."
)
_CUT_SHORT = "A run that ends. The page was left, or the next act came, while the last was still at work."
_BLIND = "A run in a browser that records this, such as Chrome, with the page in view."
_FAILED = "A run that succeeds. In the last since the change, a script or a request failed."
_NO_FASTER = "A faster run. The last since the change gained less than half of the time that the problem cost."
_ONE_ITEM = "A run with several items. The last since the change had one."

_SEEN_AS = {"slow_script": "freezes", "slow_paint": "paints", "layout_shift": "shifts"}
_IN_THE_HTML = ("broken_resource", "slow_paint", "layout_shift")  # so the server's code may fix them


def is_the_same_act(fault: Fault, run: Run) -> bool:
    """Whether it is a load of the same route, or a use of the same control there, as one that showed the fault."""
    if _page(run).kind == "background" and not any(fault.work.step(step.signature) for step in run.work.steps):
        return False
    return act_in(run.work.input) in map(act_in, fault.inputs)


def first_needed(fault: Fault, runs: str) -> str:
    """What is missing before any run has been weighed."""
    is_unasked = _page(fault).kind == "background" and not fault.work.steps
    return _UNASKED if is_unasked else _NOT_RUN.format(runs=runs)


def lacking(problem: Problem, fault: Fault, run: Run) -> str:
    """A sentence, or nothing if the run proves the problem gone."""
    if doubt := _doubt_about(problem, fault, run):
        return doubt
    sources = _page(fault).sources.get(problem.id, ())
    if problem.finding.kind == "broken_resource" and sources and set(sources) <= set(_page(run).loaded):
        return ""  # the missing file is there now
    return _no_change(problem, fault, run, sources) or (_HARMLESS if run.work.input in fault.harmless_inputs else "")


def _doubt_about(problem: Problem, fault: Fault, run: Run) -> str:
    """A sentence, or nothing if the run looks as one after a fix would."""
    kind, then, now = problem.finding.kind, _page(fault), _page(run)
    new = {one.kind for one in run.findings if one.problem not in fault.other_problems}
    if kind in new:  # its id changes when its code moves to another function
        return STILL_THERE
    if not now.is_whole:
        return _CUT_SHORT
    if (kind in _SEEN_AS and _SEEN_AS[kind] not in now.sees) or (kind == "slow_paint" and not now.paint_ms):
        return _BLIND
    if "error" in new or (now.has_failed and not then.has_failed):
        return _FAILED
    if kind == "n_plus_one":
        return _doubt_about_a_loop(problem, fault, run)
    if kind == "layout_shift":
        return STILL_THERE if now.shift * 2 > then.shift else ""
    gained = {"slow_script": then.freeze_ms - now.freeze_ms, "slow_paint": then.paint_ms - now.paint_ms}
    # Another slow script that is known may be the longest freeze, before and after.
    is_hidden = any(one.kind == kind for one in run.findings)
    return _NO_FASTER if kind in gained and not is_hidden and gained[kind] * 2 < problem.finding.saving_ms else ""


def _doubt_about_a_loop(problem: Problem, fault: Fault, run: Run) -> str:
    rows = problem.finding.loop.rows if problem.finding.loop else problem.finding.count
    known = [one for one in run.findings if one.loop]  # other loops, which are problems of their own
    looped = (run.work.step(step.signature) for step in fault.work.steps if step.count >= rows)
    counts = [
        step.count for step in looped if step and not any(one.loop and one.loop.rows == step.count for one in known)
    ]
    if max(counts, default=0) > 1:
        return STILL_THERE
    if any(not fault.work.step(step.signature) for step in run.work.steps):
        return ""  # the items now come some other way
    if counts:
        return _ONE_ITEM
    return "" if run.work.input in fault.inputs else _OTHER_ADDRESS


def _no_change(problem: Problem, fault: Fault, run: Run, sources: tuple[str, ...]) -> str:
    then, now = fault.work.versions, run.work.versions
    files = then.get(FILES, Version())
    edited = {script for script in sources if now[FILES].has_other_file(files, script)}
    if edited - {INLINE}:
        return ""

    # Inline scripts differ from one address to the next. Their digest leaves out strings, as a template's does not.
    is_in_the_html = problem.finding.kind in _IN_THE_HTML or INLINE in sources
    pairs = [(then[key], now[key]) for key in then.keys() & now.keys() if is_in_the_html or key == FILES]
    if not any(later.differs_from(earlier) for earlier, later in pairs):
        return UNCHANGED if any(later.is_comparable_with(earlier) for earlier, later in pairs) else _NO_VERSION
    # A load has no input but its address.
    if any(map(files.has_file, sources)) and not edited and _page(run).kind != "load":
        return _OTHER_SCRIPT
    return "" if run.work.input in fault.inputs else _OTHER_ADDRESS


def _page(one: Fault | Run) -> PageWork:
    return one.work.page or PageWork()
