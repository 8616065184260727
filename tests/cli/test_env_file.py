import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tabmate.errors import SetupError
from tabmate.runtime.settings import load_settings
from tabmate_cli.env_file import mistakes, setting_names, surprises

EXAMPLE = Path(__file__).parents[2] / ".env.example"
CLEAN = "OPENAI_API_KEY=sk-secret\nMAX_TOKENS=900\nPLANNING=off\nMEMORY_ENABLED=false\nFALLBACK_MODELS=a,b\n"


def save(text, encoding="utf-8"):
    Path(".env").write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        CLEAN.lower(),
        CLEAN.replace("off", "OFF").replace("false", "False").replace("a,b", "a, b,"),
        CLEAN.replace("=", " = ").replace("\n", "  \n\n"),
        CLEAN.replace("\n", " # why\n"),
        re.sub("=(.*)", r'="\1"', CLEAN),
        re.sub("(.*)=(.*)", r"export \1='\2'", CLEAN),
        CLEAN + 'REDIS_URL=\nTEMPERATURE=""\n',
    ],
)
def test_env_as_people_save_it_reads_like_a_clean_one(saved):
    save(CLEAN)
    clean = load_settings()
    assert (clean.provider.api_key, clean.max_tokens, clean.fallback_models) == ("sk-secret", 900, ["a", "b"])

    save(saved)
    assert load_settings() == clean
    assert [*mistakes(), *surprises()] == []


def test_utf16_as_powershell_writes_it_is_named():
    save(CLEAN, "utf-16")
    with pytest.raises(SetupError, match="not UTF-8"):
        load_settings()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("OPENAI_API_KYE=sk-secret", "OPENAI_API_KYE is not a setting. Did you mean OPENAI_API_KEY?"),
        ("openai_key=sk-secret", "Did you mean OPENAI_API_KEY?"),
        ("REDIS_URI=redis://:sk-secret@host", "Did you mean REDIS_URL?"),
        ("OPENAI_API_KEY: sk-secret", "is not NAME=value"),
        ("set OPENAI_API_KEY=sk-secret", "is not NAME=value"),
        ("$env:OPENAI_API_KEY='sk-secret'", "is not NAME=value"),
        ('OPENAI_API_KEY="sk-secret', "a quote is left open"),
        ("sk-secret", "is not NAME=value"),
        ("OPENAI_API_KEY=“sk-secret”", "curly quotes"),
    ],
)
def test_a_line_that_does_not_act_as_meant_is_named_without_its_value(line, said):
    save(f"# mine\r\nMAX_TOKENS=900\r\n\r\n\r\n{line}\r\n")
    [mistake] = mistakes()
    assert mistake.startswith(".env line 5")
    assert said in mistake
    assert "secret" not in mistake + "".join(surprises())


def test_a_misspelling_in_the_environment_is_spotted_and_other_programs_variables_are_not(monkeypatch):
    for name in ("TEMPRATURE", "MODE", "OPENAI_ORG_ID", "OPENAI_API_TYPE", "REDIS_PORT", "DATABASE_URL"):
        monkeypatch.setenv(name, "1")
    assert list(mistakes()) == ["TEMPRATURE in the environment is not a setting. Did you mean TEMPERATURE?"]


def test_the_name_that_notepad_gives_is_spotted():
    Path(".env.txt").write_text(CLEAN)
    assert list(mistakes()) == [".env.txt is not read. Rename it to .env."]


def test_lines_with_no_effect_are_pointed_out_and_are_no_mistake(monkeypatch):
    monkeypatch.setenv("MODEL_NAME", "other")
    save("MODEL_NAME=mine\nMAX_TOKENS=1\nmax_tokens=2\nLANGCHAIN_API_KEY=x\nOTEL_SERVICE_NAME=x\n")
    assert list(mistakes()) == []
    assert list(surprises()) == [
        "MODEL_NAME in the environment wins over .env line 1.",
        "MAX_TOKENS is on lines 2 and 3 of .env. The last one counts.",
        "These in .env are not Tabmate's settings: LANGCHAIN_API_KEY.",
    ]
    assert (load_settings().model_name, load_settings().max_tokens) == ("other", 2)


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([b"MAX_TOKENS", b"=", b"\n", b"\r", b'"', b"'", b"#", b" ", b"\xff", b"\0", b"${"])))
def test_whatever_the_file_holds_each_complaint_names_one_of_its_lines(pieces):
    content = b"".join(pieces)
    Path(".env").write_bytes(content)
    for sentence in [*mistakes(), *surprises()]:
        for number in re.findall(r"line (\d+)", sentence):
            assert content.splitlines()[int(number) - 1].strip()


def test_the_example_names_every_setting_and_changes_nothing_as_it_is():
    text = EXAMPLE.read_text()
    assert setting_names() - set(re.findall(r"\w+", text)) == set()
    defaults = load_settings()
    save(text)
    assert load_settings() == defaults


def test_every_line_of_the_example_is_valid_once_uncommented():
    save(re.sub(r"(?m)^# (?=[A-Z_]+=)", "", EXAMPLE.read_text()))
    assert load_settings().provider.kind == "azure"
    assert [*mistakes(), *surprises()] == []


@pytest.mark.parametrize(
    ("written", "is_cut"),
    [
        ("pa$word", True),
        ('"pa$word"', True),
        ("pa$$", True),
        ("'pa$word'", False),
        ("pa$ # $word", False),
        ("5$1", False),
    ],
)
def test_a_value_that_compose_would_cut_at_its_dollar_is_noted_and_not_quoted(written, is_cut):
    save(f"OPENAI_API_KEY={written}\n")
    notes = " ".join(surprises())
    assert ("single quotes" in notes) == is_cut
    assert "pa$" not in notes
