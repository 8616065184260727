"""Public trace files, with answers that another program computed."""

import json
from pathlib import Path

import pytest

from tabmate.analysis.examining import analyze
from tests.support.trace_builders import kinds

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "traces"
if not SAMPLES.is_dir():
    pytest.skip(f"the public samples are not at {SAMPLES}", allow_module_level=True)
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())["files"]


def sample(name):
    return analyze((SAMPLES / name).read_bytes())


def ms(value):
    return pytest.approx(value, abs=0.00051)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_figures_match_the_known_answers(name):
    report, expected = sample(name), EXPECTED[name]
    trace, longest = report.traces[0], expected["longest_trace"]

    assert (report.format, len(report.traces)) == (expected["format"], expected["traces"])
    assert sum(trace.span_count for trace in report.traces) == expected["span_records"]
    assert sum(trace.error_count for trace in report.traces) == expected["error_records_in_file"]
    assert (trace.trace_id, trace.span_count) == (longest["trace_id"], longest["span_records"])
    assert (trace.duration_ms, trace.error_count) == (ms(longest["wall_ms"]), longest["error_spans"])
    slowest = trace.slowest_spans[0]
    assert longest["longest_self_time"] == {
        "name": slowest.name,
        "service": slowest.service,
        "span_id": trace.spans[slowest.span].id,
        "ms": ms(slowest.self_ms),
    }
    if query := longest["slowest_db_statement"]:
        found = trace.slowest_queries[0]
        assert (found.statement, found.ms) == (query["text"].replace("=731", "=?"), ms(query["ms"]))


@pytest.mark.parametrize("name", ["jaeger/crisp-8.json", "jaeger/crisp-10.json"])
def test_the_critical_path_is_the_one_that_crisp_gives(name):
    path = {f"[{step.service}] {step.name}": round(step.ms * 1000) for step in sample(name).traces[0].critical_path}
    assert path == EXPECTED[name]["upstream_expected"]["critical_path_exclusive_us"]


@pytest.mark.parametrize("name", EXPECTED)
def test_of_all_repeated_calls_only_hotrods_loop_is_an_n_plus_one(name):
    group = EXPECTED[name]["longest_trace"]["largest_repeated_group"]
    loops = [(f.subject, f.count, f.total_ms) for f in sample(name).traces[0].findings if f.kind == "n_plus_one"]
    assert loops == ([("GetDriver", 13, ms(group["total_ms"]))] if "hotrod" in name else [])


def test_skew_is_corrected_for_the_path_and_owned_up_to():
    [trace] = sample("zipkin/skew.json").traces
    assert (trace.duration_ms, trace.request_ms) == (161.718, 99.411)
    assert (trace.critical_path[0].name, trace.critical_path[0].ms) == ("async", 65)
    assert "Clock skew" in trace.caveats[0]


def test_calls_that_overlap_only_by_rounding_both_stay_on_the_path():
    [trace] = sample("otlp/tempo-holmes-checkout.json").traces
    assert {step.service for step in trace.critical_path} == {span.service for span in trace.spans}


def test_what_failed_or_fanned_out_long_after_the_reply_is_counted_but_is_no_finding():
    [trace] = sample("zipkin/smartthings-install.json").traces
    assert (kinds(trace), trace.error_count > 0) == ([], True)
