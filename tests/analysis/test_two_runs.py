import pytest

from tabmate.analysis.compare.two_runs import compare_runs
from tabmate.analysis.examining import analyze
from tabmate.analysis.page.reporting import report_action
from tabmate.analysis.thresholds import Thresholds
from tests.support.page_reports import action, call, calls, frame, thrown
from tests.support.trace_builders import analysed, encode, flatten, kinds, loop, otlp, query, request, span


def page(*calls, status=200, ms=500, rows=40):
    orders = query("SELECT * FROM orders", 1, 2)
    orders.tags["db.response.returned_rows"] = str(rows)
    return analysed(request(ms, orders, *calls, tags={"http.status_code": str(status)}))


def batch(size):
    return query(f"SELECT * FROM items WHERE order_id IN ({', '.join(map(str, range(size)))})", 5, 10)


def test_a_loop_that_became_a_batch_is_gone():
    compared = compare_runs(page(*loop(40)), page(batch(40), ms=30))
    assert (compared.other_work, [one.change for one in compared.findings]) == (None, ["gone"])


@pytest.mark.parametrize(
    ("later", "said"),
    [
        *(({"status": status}, f"with status {status}") for status in (302, 403, 422, 500)),
        ({"rows": 0}, "had 40 rows in the earlier run, and 0 in the later"),
        ({}, "left out all calls to items"),
    ],
)
def test_a_run_that_did_less_is_no_improvement(later, said):
    compared = compare_runs(page(*loop(40)), page(ms=10, **later))
    assert said in compared.other_work
    assert compared.findings[0].change == "only_before"


def test_a_loop_over_fewer_rows_is_no_improvement_though_rows_are_not_counted():
    compared = compare_runs(analysed(request(500, *loop(40))), analysed(request(30, *loop(2))))
    assert "ran 40 times in the earlier run, and 2" in compared.other_work
    assert compared.findings[0].change == "only_before"


def test_an_error_is_new_or_gone_though_it_cut_the_work_short():
    failed, answered, refused = (page(status=status, ms=10) for status in (500, 200, 403))
    pairs = (answered, failed), (failed, answered), (failed, refused)
    assert [compare_runs(*pair).findings[0].change for pair in pairs] == ["new", "gone", "only_before"]


def test_all_queries_are_paired_whatever_their_rank_or_the_length_of_their_lists():
    def run(times, size):
        return page(batch(size), *(query(f"SELECT * FROM t{n}", 20 + n * 24, ms) for n, ms in enumerate(times)))

    queries = compare_runs(run(range(1, 21), 3), run(range(20, 0, -1), 5)).queries
    assert len(queries) == 22
    assert all(one.before and one.after for one in queries)
    assert abs(queries[0].added_ms) == 19


@pytest.mark.parametrize(("status", "found"), [(200, ["regression"]), (302, []), (403, []), (500, [])])
def test_a_run_is_slower_only_than_earlier_ones_that_ended_as_it_did(status, found):
    quick = [request(20, start=n * 1000, tags={"http.status_code": str(status)}) for n in range(3)]
    slow = request(410, span("step a", 5000, 200), span("step b", 5200, 200), start=5000)
    runs = (encode(otlp(flatten(root), f"{n:032x}")) for n, root in enumerate([*quick, slow], 1))
    assert kinds(analyze(b"\n".join(runs)).traces[0]) == found


def click(**more):
    return report_action("shop", action(**more), Thresholds())


@pytest.mark.parametrize(
    ("later", "said"),
    [
        ({"requests": [call("/api/lots?ids=")]}, None),
        ({"requests": calls("/api/lots/{}", 2)}, "The page made 20 requests in the earlier run, and 2 in the later."),
        ({}, "The page made 20 requests in the earlier run, and 0 in the later."),
        ({"requests": [call("/api/lots?ids=", status=403)]}, "In the later run a request failed or was refused."),
        ({"is_cut_short": True}, "The later run was cut short, by leaving or by the next act."),
        ({"label": "Print", "requests": [call("/api/labels")]}, "They are different actions."),
        ({"kind": "load", "label": ""}, "They are different actions."),
    ],
)
def test_a_pages_loop_is_gone_only_if_the_same_act_got_its_items_another_way(later, said):
    compared = compare_runs(click(requests=calls("/api/lots/{}"), duration=300), click(**later))
    assert (compared.other_work, compared.findings[0].change) == (said, "only_before" if said else "gone")


def test_the_error_of_another_button_is_not_new():
    failing = {"errors": [thrown(frame("save"))]}
    changes = [compare_runs(click(), click(label=label, **failing)).findings[0].change for label in ("Save", "Print")]
    assert changes == ["new", "only_after"]
