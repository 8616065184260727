from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.errors import SetupError
from tabmate_model.weights import FALLBACK, FIRST_CHOICE, Weights, candidates


def test_with_no_setting_the_first_choice_comes_before_the_fallback():
    assert candidates(None) == [FIRST_CHOICE, FALLBACK]


@pytest.mark.parametrize(
    "written",
    [
        "maker/Model-7B-GGUF/q4/model.Q4_K_M.gguf",
        "maker/Model-7B-GGUF:q4/model.Q4_K_M.gguf",
        "maker/Model-7B-GGUF q4/model.Q4_K_M.gguf",
        "hf://maker/Model-7B-GGUF/q4/model.Q4_K_M.gguf",
        "https://hub.example/maker/Model-7B-GGUF/blob/main/q4/model.Q4_K_M.gguf",
        "https://hub.example/maker/Model-7B-GGUF/resolve/main/q4/model.Q4_K_M.gguf?download=true",
    ],
)
def test_a_hub_file_is_understood_however_it_is_written(written):
    assert candidates(written) == [Weights("maker/Model-7B-GGUF", "q4/model.Q4_K_M.gguf")]


def test_a_file_on_disk_wins_over_a_repository_of_the_same_name(tmp_path):
    file = tmp_path / "my/models/small.gguf"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"GGUF")
    [weights] = candidates("my/models/small.gguf")
    assert (weights.name, weights.fetch(print)) == ("small", file)


@pytest.mark.parametrize("written", ["/no/such/model.gguf", "./models/a/b.gguf", "llama3", "maker/Model-7B-GGUF"])
def test_what_names_no_file_is_refused_with_an_example(written):
    with pytest.raises(SetupError, match=r"LOCAL_MODEL: .* such as Qwen/"):
        candidates(written)


def test_a_file_that_is_not_gguf_is_refused(tmp_path):
    (tmp_path / "model.gguf").write_text("<html>Sign in to download</html>")
    with pytest.raises(SetupError, match="is not a GGUF file"):
        candidates("model.gguf")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("ab/.:~ \0é", max_size=12), st.sampled_from(["", ".gguf", "x" * 300]))
def test_any_value_gives_one_candidate_or_a_setup_error(start, end):
    with suppress(SetupError):
        assert len(candidates(start + end)) == 1
