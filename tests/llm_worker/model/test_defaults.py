"""The models that Tabmate chooses or suggests, against the shutdown dates that the locked SDK announces."""

import inspect
import re
from pathlib import Path
from typing import get_args

from openai.types import audio_model, embedding_model
from openai.types.shared import chat_model

from tabmate.runtime.settings import DEFAULT_MODEL, Settings
from tabmate_transcriber.transcriber import DEFAULT_API_MODEL

ROOT = Path(__file__).parents[3]
KNOWN = {*get_args(chat_model.ChatModel), *get_args(audio_model.AudioModel), *get_args(embedding_model.EmbeddingModel)}


def deprecated():
    notes = (
        inspect.getsource(module).partition("Deprecated values")[2]
        for module in (chat_model, audio_model, embedding_model)
    )
    return set(re.findall(r'"([\w.-]+)"', "".join(notes)))


def test_the_sdks_announcements_can_still_be_read():
    assert {"gpt-4o-mini", "whisper-1"} <= deprecated()


def test_no_default_model_has_a_shutdown_date():
    assert {DEFAULT_MODEL, DEFAULT_API_MODEL, Settings().embeddings_model} <= KNOWN - deprecated()


def test_no_example_setting_names_a_model_with_a_shutdown_date():
    pages = [ROOT / ".env.example", ROOT / "README.md", *ROOT.glob("docs/*.md")]
    values = [value for page in pages for value in re.findall(r"MODEL\w*=(\S+)", page.read_text())]
    suggested = set(re.findall(r"[\w.-]+", " ".join(values)))
    assert DEFAULT_MODEL in suggested
    assert not suggested & deprecated()
