"""Properties of the parsers on a model's stream."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.errors import TabmateError
from tabmate_llm_worker.model.completions import CompletionReader
from tabmate_llm_worker.model.continuation import Repeats
from tabmate_llm_worker.model.failures import CallFailed
from tabmate_llm_worker.model.filters import ThinkTags
from tabmate_llm_worker.model.responses import ResponseReader
from tabmate_llm_worker.model.stream import Usage
from tests.support.provider import answer, delta
from tests.support.responses_api import ResponseEvents

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def cut(text, rng):
    while text:
        size = rng.randint(1, 12)
        yield text[:size]
        text = text[size:]


@seeded
@given(st.lists(st.text(min_size=1)), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.randoms())
def test_where_the_network_cuts_the_stream_changes_nothing(tokens, newline, ascii_only, rng):
    chunks = [*(delta(content=token) for token in tokens), delta("stop")]
    lines = [*(f"data: {json.dumps(chunk, ensure_ascii=ascii_only)}" for chunk in chunks), "data: [DONE]", ""]
    heard = []
    reader = CompletionReader(heard.append)
    for piece in cut((newline * 2).join(lines).encode(), rng):
        reader.feed(piece)
    assert (reader.finish(), heard) == ([], tokens)


KEYS = st.sampled_from(["choices", "delta", "content", "tool_calls", "function", "name", "arguments", "id", "error"])
LEAVES = st.none() | st.integers(0, 2) | st.text(max_size=3)
NONSENSE = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3))


@seeded
@given(NONSENSE, NONSENSE)
def test_a_chunk_of_any_shape_gives_text_or_a_clear_failure(chunk, inside):
    heard = []
    reader = CompletionReader(heard.append)
    with suppress(CallFailed, TabmateError):
        reader.read(json.dumps({"choices": [{"delta": inside, "finish_reason": "stop"}]}).encode())
        reader.read(json.dumps(chunk).encode())
        assert all(isinstance(call.arguments, str) for call in reader.finish())
    assert all(isinstance(text, str) for text in heard)


@pytest.mark.parametrize("habit", ["goes on", "starts again", "goes back"])
def test_a_continued_answer_is_the_whole_answer(habit):
    for seed in range(500):
        rng, whole = random.Random(seed), answer(seed, 80)
        at = rng.randint(1, len(whole))
        start = {"goes on": at, "starts again": 0, "goes back": max(0, at - rng.randint(24, 90))}[habit]
        repeats = Repeats(whole[:at])
        assert whole[:at] + "".join(map(repeats.feed, cut(whole[start:], rng))) + repeats.flush() == whole


def test_a_word_that_is_rightly_said_twice_is_kept():
    repeats = Repeats("It was very")
    assert repeats.feed(" very") + repeats.feed(" slow.") + repeats.flush() == " very slow."


@seeded
@given(st.lists(st.text(min_size=1)), st.booleans(), st.randoms())
def test_where_the_network_cuts_a_response_changes_nothing(tokens, ascii_only, rng):
    script = ResponseEvents({"model": "m"})
    events = [*script.begin(), *script.think("a"), *(event for token in tokens for event in script.say(token))]
    events += script.end("stop", 1, 2)
    lines = (f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=ascii_only)}\n\n" for event in events)
    heard = []
    reader = ResponseReader(heard.append)
    for piece in cut("".join(lines).encode(), random.Random(rng.random())):
        reader.feed(piece)
    assert (reader.finish(), heard, reader.usage) == ([], tokens, Usage(1, 2))


EVENTS = st.sampled_from(["response.output_text.delta", "response.output_item.done", "response.completed", "error"])
ITEM_KEYS = st.sampled_from(["type", "id", "content", "text", "arguments", "name", "output", "usage"])
ITEM_LEAVES = LEAVES | st.sampled_from(["message", "reasoning", "function_call"])
ITEMS = st.recursive(
    ITEM_LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(ITEM_KEYS, inner, max_size=3), max_leaves=8
)


@seeded
@given(EVENTS, ITEMS)
def test_an_event_of_any_shape_gives_text_or_a_clear_failure(kind, inside):
    heard = []
    reader = ResponseReader(heard.append)
    with suppress(CallFailed):
        reader.read(json.dumps({"type": kind, "delta": inside, "item": inside, "response": inside}).encode())
        reader.read(b'{"type": "response.completed"}')
        assert all(isinstance(call.arguments, str) for call in reader.finish())
        json.dumps(reader.reasoning())
    assert all(isinstance(text, str) for text in heard)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\n<think>\nHm </thin\n</think>\n\nSeven.", "Seven."),
        ("<thought>Hm</thought> <think></think>Seven.", "Seven."),
        ("<think>Hm, and never closed", ""),
        ("Models write <think>…</think> first.", "Models write <think>…</think> first."),
        (" <thinner> is a tag", " <thinner> is a tag"),
        ("<thi", "<thi"),
    ],
)
def test_thinking_is_taken_out_wherever_its_tags_are_cut(written, shown):
    for seed in range(50):
        tags = ThinkTags()
        pieces = [piece if tags.is_over else tags.feed(piece) for piece in cut(written, random.Random(seed))]
        assert "".join(pieces) + tags.flush(cut_short=False) == shown
