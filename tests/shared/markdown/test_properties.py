import random
import re

import pytest

from tabmate.markdown import Guard, cut, escape
from tests.shared.markdown import hostile
from tests.shared.markdown.extension import MARKDOWN, dangers, guarded, tokens
from tests.shared.markdown.test_guard import CHART, PLAN, TABLE


def cases(count):
    for seed in range(count):
        yield (chance := random.Random(seed)), hostile.text(chance)


def test_the_hostile_texts_are_dangerous_unguarded():
    found = [danger for _, text in cases(200) for danger in dangers(text)]
    assert len(found) > 100
    assert {"image", "uml_diagram", "echarts", "fence"} <= set(found)


def test_whatever_the_model_writes_is_rendered_as_text():
    for _, text in cases(6000):
        assert not dangers(guarded(text)), repr(text)


def test_the_message_is_safe_after_every_event():
    for _, text in cases(300):
        guard, sent = Guard(), ""
        for character in text:
            if more := guard.feed(character):
                assert not dangers(sent := sent + more), repr(text)


def test_every_cut_of_the_stream_gives_the_same_text():
    for chance, text in cases(600):
        whole = guarded(text)
        assert guarded(*text) == guarded(*hostile.cuts(chance, text)) == whole, repr(text)
        for at in range(len(text)):
            assert guarded(text[:at], text[at:]) == whole, (text, at)


def test_the_message_is_safe_after_every_piece_that_it_is_cut_into():
    for chance, text in cases(600):
        sent = ""
        for piece in cut(whole := guarded(text), chance.randint(1, 20)):
            sent += piece
            # A piece may end in what looks like a fence's first line. Such a fence has nothing in it.
            empty = [token.info or token.type for token in tokens(sent) if token.type == "fence" and not token.content]
            assert set(dangers(sent)) <= set(empty), repr(sent)
        assert sent == whole


def test_pieces_stay_small_whatever_the_text():
    assert max(map(len, cut(guarded("`![a](u)` " * 500 + "![" * 2000), 250))) < 260


def test_no_word_is_lost():
    def words(text):
        return re.findall("[a-z]+", re.sub(r"(```|~~~)[^\r\n]*", "", text))

    for _, text in cases(2000):
        assert words(guarded(text)) == words(text), repr(text)


@pytest.mark.parametrize("block", [CHART, TABLE, PLAN])
def test_a_block_and_the_text_around_it_are_each_parsed_as_if_alone(block):
    def shape(markdown):
        return [(token.type, token.level, token.content.strip()) for token in MARKDOWN.parse(markdown)]

    for chance, before in cases(500):
        guard, after = Guard(), hostile.text(chance)
        sent = guard.feed(before) + guard.insert(block) + guard.feed(after) + guard.flush()
        assert shape(sent) == shape(guarded(before)) + shape(block) + shape(guarded(after)), (before, after)


@pytest.mark.parametrize("frame", ["{}", "> {}", "1. {}", "# {}", "a\n{}", "| a |\n| - |\n| {} |", "[a]{}", "{}[a](u)"])
def test_escaped_text_shows_itself_and_nothing_else(frame):
    def shown(markdown):
        parsed = tokens(markdown)
        return [t.type for t in parsed if t.type != "text"], "".join(t.content for t in parsed if t.type == "text")

    kinds, words = shown(frame.format("WORD"))
    for chance, text in cases(500):
        piece = "".join(chance.choice(hostile.cuts(chance, text))).replace("\0", "")
        if line := " ".join(piece.split()):
            assert shown(frame.format(escape(piece))) == (kinds, words.replace("WORD", line)), repr(piece)


def test_escaping_leaves_plain_sentences_legible():
    assert (
        escape("Run SELECT * FROM order_lines (it's 2.5 s & slow).")
        == "Run SELECT * FROM order_lines (it's 2.5 s & slow)."
    )
