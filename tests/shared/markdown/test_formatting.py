import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.analysis import wording
from tabmate.markdown import formatting
from tabmate_llm_worker.traces import views
from tests.support.rendering import links, rows, tokens, words
from tests.support.trace_reports import BASE_URL, MARKUP, full_of, news_of

_PIECES = [*"\\`*_[]()<>|~&#!;:-=+.é1a \n\r\t", "```", "~~~", "&amp;", "&#60;", "@startuml", "<b>", "http://a.test"]
texts = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=14).map("".join).filter(str.strip)
quick = settings(derandomize=True, max_examples=400, deadline=None, database=None)


@quick
@given(texts)
def test_text_reads_as_it_was_written(value):
    sentence = f"Before {formatting.text(value)} after"
    assert words(sentence) == f"Before {' '.join(value.split())} after"
    assert {token.type for token in tokens(sentence)} == {"paragraph_open", "inline", "text", "paragraph_close"}


@quick
@given(texts)
def test_text_stays_in_its_cell(value):
    assert rows(formatting.table(["a", "b"], [[formatting.cell(value), "1"]]))[1:] == [[" ".join(value.split()), "1"]]


@quick
@given(texts)
def test_text_stays_in_its_fence(value):
    [fence] = tokens(formatting.block(value, "sql"))
    assert (fence.info, fence.content) == ("sql", " ".join(value.split()) + "\n")


@pytest.mark.parametrize(
    "value", [MARKUP, "@startuml", "```", "~~~html", "# a", "> ```", "[a]: b", "\\", "- a\n\n    b"]
)
def test_nothing_in_a_trace_becomes_markup(value):
    trace = full_of(value)
    pictures = [
        *(view(trace) for view in (views.findings, views.slow_methods, views.slow_queries, views.errors)),
        *(views.span(trace, position) for position in range(3)),
        views.listing([trace]),
        views.comparison(trace, full_of(f"{value}!")),
    ]
    for written in [news_of(trace), *(picture.markdown for picture in pictures)]:
        parsed = tokens(written)
        assert not {token.type for token in parsed} & {"image", "heading_open", "blockquote_open", "code_block"}
        assert {token.info for token in parsed if token.type == "fence"} <= {"sql", "text"}
        assert set(links(written)) <= {f"{BASE_URL}waterfalls/token"}
        assert not any(token.content.startswith("@startuml") for token in parsed if token.type == "inline")
        assert " ".join(value.split())[:50] in words(written)


def test_ordinary_sql_needs_no_escapes():
    statement = "SELECT * FROM order_lines WHERE total > ? AND id = ?"
    assert formatting.text(statement) == statement


def test_a_long_word_may_break_in_a_table():
    parts = formatting.cell("com.example.orders.OrderRepository.findAllByCustomerIdOrderByDate").split("\u200b")
    assert parts[0] == "com.example.orders."
    assert max(map(len, parts)) <= 22


def test_a_long_query_loses_its_columns_before_its_conditions():
    columns = ", ".join(f"orders.column_{number}" for number in range(30))
    assert wording.query(f"SELECT {columns} FROM orders WHERE id = ?", 90) == "SELECT … FROM orders WHERE id = ?"


@pytest.mark.parametrize(
    ("ms", "written"),
    [(0, "0 ms"), (0.042, "0.042 ms"), (9.94, "9.9 ms"), (9.96, "10 ms"), (999.4, "999 ms"), (999.6, "1.0 s")],
)
def test_a_time_is_written_in_the_unit_that_suits_it(ms, written):
    assert wording.duration(ms) == written
