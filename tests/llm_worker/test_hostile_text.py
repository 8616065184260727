"""Outside text is read in linear time. At this length, quadratic work would run into the time limit of a test."""

from tabmate.analysis.wording import query
from tabmate_llm_worker.approvals.consent import is_yes
from tabmate_llm_worker.prompt import as_data
from tabmate_llm_worker.search.words import terms
from tabmate_probe.masking.secrets import mask_secrets

LONG = 1_000_000


def test_a_tag_that_never_comes_leaves_a_tools_result_as_it_is():
    result = "<" + " " * LONG
    assert as_data(f"{result}< / data>") == f"<data>\n{result}&lt; / data>\n</data>"


def test_tokens_that_never_end_are_not_masked():
    text = "eyJ-" * (LONG // 4)
    assert mask_secrets(text) == text


def test_a_statement_with_no_table_is_only_cut():
    assert query("select " * (LONG // 7), 14) == "select select…"


def test_a_run_of_accents_is_not_yes():
    assert not is_yes("yes" + "\u0301\u0323" * LONG, ["en"])


def test_a_run_of_accents_leaves_its_word_to_be_searched():
    assert terms("cafe" + "\u0301\u0323" * LONG) == terms("cafe")
