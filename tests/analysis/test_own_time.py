"""What the probe's sampler found, from the span's attribute to the finding, the waterfall and "slow methods"."""

import json

import pytest

from tabmate_llm_worker.traces.views import slow_methods
from tests.support.trace_builders import analysed, query, request


def sampled(ms, *functions, children=()):
    samples = [{"file": "shop/views.py", "line": line, "function": name, "ms": ms} for name, line, ms in functions]
    return analysed(request(ms, *children, tags={"tabmate.own_time": json.dumps(samples)}))


def test_a_bottleneck_names_the_function_and_line_that_took_the_time():
    trace = sampled(900, ("checksum", 48, 860), ("report", 12, 20), children=[query("SELECT 1 FROM t", 1, 2)])
    [finding] = trace.findings
    assert (finding.kind, str(finding.code)) == ("bottleneck", "shop/views.py:48 in checksum")
    assert finding.detail.endswith("went to checksum.")
    assert [(one.code.function, one.ms) for one in trace.spans[0].own_time] == [("checksum", 860), ("report", 20)]


def test_a_function_that_took_little_of_the_time_is_not_blamed():
    [finding] = sampled(1500, ("report", 12, 30)).findings
    assert finding.code is None


def test_time_that_went_to_libraries_alone_is_told_only_when_it_is_long():
    assert sampled(900).findings == []
    assert "It went to libraries" in sampled(1500).findings[0].advice


def test_slow_methods_lists_the_apps_functions():
    markdown = slow_methods(sampled(900, ("report", 12, 20), ("checksum", 48, 860))).markdown
    assert markdown.index("**checksum** shop/views.py:48") < markdown.index("**report** shop/views.py:12")


@pytest.mark.parametrize("text", ['[{"file":"a.py","li', "{}", '[{"ms":-1}]', "[" * 5000])
def test_samples_that_cannot_be_read_cost_only_themselves(text):
    trace = analysed(request(900, tags={"tabmate.own_time": text}))
    assert (trace.functions, trace.findings[0].kind) == ([], "bottleneck")
