import itertools
from datetime import UTC, datetime

import pytest

from tabmate.analysis.page.reporting import report_action
from tabmate.analysis.thresholds import Thresholds
from tabmate.analysis.work import Version
from tabmate.problems.proof import waiting_for
from tabmate.recorder.tally import Tally
from tabmate.stores.counted import Marks
from tabmate.stores.problems import LoadedProblems
from tabmate.stores.routes import LoadedRoutes
from tabmate.stores.traces.entries import AnalysedTrace, TraceEntry
from tests.support.page_reports import START, action, call, calls, frame, freeze, paint, thrown

EDITED = {"/static/app.js": "a2", "/static/other.js": "b1"}
EDITED_ELSEWHERE = {"/static/app.js": "a1", "/static/other.js": "b2"}
FAULTS = {
    "error": {"errors": [thrown(frame("total"))]},
    "n_plus_one": {"stacks": [[frame("showBooks")]], "requests": calls("/api/authors/{}", stack=0)},
    "slow_script": {"freezes": [freeze(300, frame("rank"))]},
    "slow_paint": {"paint": paint(render_delay=4000)},
    "layout_shift": {"shift": {"start": 9, "score": 0.12, "element": "main"}},
    "broken_resource": {"broken": [{"start": 5, "element": "img", "address": "/logo.png", "status": 404}]},
}


class Tab:
    """Its actions go through the real analysis and the real tally. The first shows the one problem."""

    def __init__(self, **fault):
        routes, problems = LoadedRoutes("team", {}, {}, []), LoadedProblems("team", [], {}, {}, {})
        self.tally, self.clock = Tally(Marks("team", set()), routes, problems), itertools.count(START, 10_000)
        self.does(1, **fault)
        [self.problem] = problems.by_id.values()

    def does(self, times=3, server="1", **parts):
        for _ in range(times):
            report = report_action("shop", action(start=next(self.clock), **{"paint": paint()} | parts), Thresholds())
            report.work.versions["shop"] = Version(release=server)
            entry = TraceEntry.of(report, report.trace_id, "export", report.action.page)
            self.tally.add(AnalysedTrace(entry, report), None, None, datetime.now(UTC))
        return self

    @property
    def waits_for(self):
        return waiting_for(self.problem)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_pages_problem_is_fixed_by_a_change_and_three_runs_and_reopens_if_it_returns(kind):
    tab = Tab(**FAULTS[kind])
    assert "3 runs of the same load or click" in tab.waits_for
    assert "1 more run" in tab.does(2, scripts=EDITED).waits_for
    assert tab.does(1, scripts=EDITED).problem.status == "fixed"
    assert tab.does(1, **FAULTS[kind]).problem.status == "open"
    assert not tab.tally.routes.figures


@pytest.mark.parametrize("kind", FAULTS)
def test_what_passed_on_the_same_code_proves_nothing_then_or_after_an_edit(kind):
    tab = Tab(**FAULTS[kind])
    assert "on the same code" in tab.does().waits_for
    assert "passed before the change too" in tab.does(9, scripts=EDITED).waits_for


@pytest.mark.parametrize(
    ("kind", "run", "lacking"),
    [
        ("error", {"label": "Cancel"}, "the same load or click"),
        ("error", {"page": "/cart", "route": "/cart"}, "the same load or click"),
        ("error", {"is_cut_short": True}, "A run that ends"),
        ("error", {"requests": [call("/api/orders", status=401)]}, "A run that succeeds"),
        ("error", {"errors": [thrown(frame("renamedTotal"))]}, "still had the fault"),
        ("error", {"scripts": EDITED_ELSEWHERE}, "its own script"),
        ("error", {"scripts": {}}, "which code ran"),
        ("slow_script", {"sees": []}, "a browser that records this"),
        ("slow_script", {"freezes": [freeze(190, frame("rank"))]}, "A faster run"),
        ("slow_script", {"errors": [thrown(frame("onSave"))]}, "A run that succeeds"),
        ("slow_paint", {"paint": None}, "a browser that records this"),
        ("slow_paint", {"paint": paint(render_delay=2400)}, "A faster run"),
        ("layout_shift", {"shift": {"start": 9, "score": 0.09, "element": "main"}}, "still had the fault"),
        ("n_plus_one", {"requests": calls("/api/authors/{}", 3)}, "still had the fault"),
        ("n_plus_one", {"requests": calls("/api/authors/{}", 1)}, "several items"),
        ("n_plus_one", {"page": "/orders/18"}, "the same address"),
        ("broken_resource", {"page": "/orders/18"}, "the same address"),
    ],
)
def test_a_run_that_could_not_have_shown_it_proves_nothing(kind, run, lacking):
    assert lacking in Tab(**FAULTS[kind]).does(**{"scripts": EDITED} | run).waits_for


@pytest.mark.parametrize("kind", FAULTS)
def test_a_change_of_the_server_counts_only_for_what_its_html_can_fix(kind):
    is_fixed = Tab(**FAULTS[kind]).does(server="2").problem.status == "fixed"
    assert is_fixed == (kind in ("slow_paint", "layout_shift", "broken_resource"))


def test_a_missing_file_is_fixed_once_it_loads():
    assert Tab(**FAULTS["broken_resource"]).does(loaded=["/logo.png"]).problem.status == "fixed"


def test_any_page_that_showed_it_can_prove_it_fixed_in_a_rebuilt_bundle():
    def built(hash):
        return {f"/assets/index-{hash}.js": hash[-1]}

    fault = {"errors": [thrown(frame("total", file="src/cart.ts", script="/assets/index-BxK3_a91.js", is_mapped=True))]}
    cart = {"page": "/cart", "route": "/cart", "steps": [{"kind": "click", "label": "Pay"}]}
    tab = Tab(**fault, scripts=built("BxK3_a91")).does(1, **fault, **cart, scripts=built("BxK3_a91"))
    assert (tab.problem.count, list(map(str, tab.problem.steps))) == (2, ['Click "Pay"'])
    assert tab.does(scripts=built("Dq-7mWf2")).problem.status == "fixed"


def test_an_inline_script_is_fixed_by_its_edit_at_the_same_address():
    inline = frame("total", file="/orders/17", script="inline", is_inline=True)
    fault = {"errors": [thrown(inline)], "scripts": {"inline": "0"}}
    assert "the same address" in Tab(**fault).does(page="/orders/18", scripts={"inline": "1"}).waits_for
    assert Tab(**fault).does(scripts={"inline": "1"}).problem.status == "fixed"
    assert Tab(**fault, kind="load").does(kind="load", scripts={"inline": "0"}, server="2").problem.status == "fixed"


def test_what_a_timer_raised_is_not_fixed_by_other_work_in_the_background():
    tab = Tab(kind="background", **FAULTS["error"])
    assert "Your word" in tab.does(kind="background", scripts=EDITED, requests=calls("/api/news", 3)).waits_for
