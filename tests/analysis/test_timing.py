"""Self time, the critical path, and what is said of a flawed recording."""

import pytest

from tabmate.analysis.reporting import MAX_ROWS
from tests.support.trace_builders import analysed, fetch, flatten, jaeger, otlp, report_on, request, span, zipkin


def path(trace):
    return {step.name: step.ms for step in trace.critical_path}


def test_self_time_takes_off_the_union_of_the_children_clipped_to_the_span():
    trace = analysed(request(100, span("a", 10, 30), span("b", 20, 30), span("late", 90, 500)))
    assert trace.spans[0].self_ms == 50
    assert (trace.duration_ms, trace.request_ms) == (590, 100)
    assert "490 ms after the request had ended" in trace.caveats[0]


def test_the_path_keeps_a_span_that_ends_exactly_as_the_next_begins():
    assert path(analysed(request(100, span("a", 0, 40), span("b", 40, 60)))) == {"b": 60, "a": 40}


def test_of_parallel_spans_the_path_takes_the_last_to_end():
    trace = analysed(request(100, span("quick", 10, 20), span("slow", 10, 80, span("inner", 20, 30))))
    assert path(trace) == {"slow": 50, "inner": 30, "GET /orders": 20}
    assert [row.critical for row in trace.spans] == [[(0, 10), (90, 100)], [(10, 20), (50, 90)], [(20, 50)], []]


def test_overlap_from_rounded_starts_is_paid_by_the_parent_or_else_by_the_earlier_span():
    assert path(analysed(request(12, span("a", 0, 5.5), span("b", 5, 5)))) == {"a": 5.5, "b": 5, "GET /orders": 1.5}
    assert path(analysed(request(10, span("a", 0, 5.5), span("b", 5, 5)))) == {"a": 5, "b": 5}


def test_nobody_waits_for_a_consumer_or_a_span_that_only_follows():
    handling = span("handle", 12, 500, kind="consumer", service="mailer")
    assert "handle" not in path(analysed(request(100, span("publish", 10, 5, handling, kind="producer"))))

    document = jaeger(flatten(request(100, span("afterwards", 50, 500))))
    document["data"][0]["spans"][1]["references"][0]["refType"] = "FOLLOWS_FROM"
    assert path(report_on(document).traces[0]) == {"GET /orders": 100}


@pytest.mark.parametrize("skew", [-5000, 5000])
def test_a_service_with_a_wrong_clock_is_moved_into_its_call(skew):
    remote = request(80, span("work", skew + 20, 60, service="api"), name="serve", start=skew + 10, service="api")
    trace = analysed(request(100, fetch("http://api/", 0, 100, remote)))
    assert path(trace) == {"work": 60, "serve": 20, "GET": 20}
    assert [row.start_ms for row in trace.spans] == [0, 0, 10, 20]
    assert trace.duration_ms > 5000
    assert "as much as 5.0 s" in trace.caveats[0]


def test_without_a_root_the_orphans_together_stand_for_the_request():
    trace = analysed(span("a", 0, 30, parent="f" * 16), span("b", 30, 50, parent="f" * 16))
    assert (trace.name, trace.request_ms, path(trace)) == ("b", 80, {"b": 50, "a": 30})
    assert "root span is missing" in trace.caveats[0]


def test_an_orphan_does_not_displace_the_root():
    trace = analysed(request(100), span("lost", 10, 80, parent="f" * 16))
    assert (trace.name, path(trace)) == ("GET /orders", {"GET /orders": 100})
    assert "parent of 1 span is missing" in trace.caveats[0]


def test_a_cycle_is_cut_and_loses_no_span():
    ring = [
        span("a", 0, 30, id="a", parent="b"),
        span("b", 5, 10, id="b", parent="a"),
        span("c", 6, 2, id="c", parent="b"),
    ]
    [trace] = report_on(zipkin(ring)).traces
    assert [(row.name, row.depth) for row in trace.spans] == [("a", 0), ("b", 1), ("c", 2)]
    assert "cycle" in trace.caveats[0]


def test_spans_that_never_started_or_ended_or_lost_attributes_are_owned_up_to():
    document = otlp(flatten(request(100, span("unstarted", 0, 5), span("backwards", 50, -10))))
    _, unstarted, backwards = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    unstarted["startTimeUnixNano"] = "0"
    backwards["droppedAttributesCount"] = 3
    [trace] = report_on(document).traces
    assert (trace.duration_ms, trace.spans[0].self_ms) == (100, 100)
    assert "recorded for 2 spans" in trace.caveats[0]
    assert "dropped attributes" in trace.caveats[1]


def test_a_tree_deeper_than_the_stack_is_counted_whole_and_shown_in_part():
    depth = MAX_ROWS + 500
    chain = span("leaf", 0, 1000, error="boom")
    for level in range(1, depth):
        chain = span("call", 0, 1000 + level / 1000, chain)
    trace = analysed(chain)
    assert (trace.span_count, len(trace.spans)) == (depth, MAX_ROWS)
    leaf = trace.spans[trace.findings[0].spans[0]]
    assert (leaf.name, leaf.depth, leaf.parent) == ("leaf", depth - 1, MAX_ROWS - 2)
    assert "10,000 spans that matter most" in trace.caveats[0]
