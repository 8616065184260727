import pytest

from tabmate.markdown import Guard
from tests.shared.markdown.extension import MARKDOWN, dangers, guarded, tokens

CHART = '```echarts\n{"xAxis": {"axisPointer": {}}}\n```'
TABLE = "| a | b |\n| :-- | --: |\n| 1 | 2 |"
PLAN = "1. Look\n2. Answer"

ORDINARY = [
    "Hello! That is **bold**, *slanted*, ~~gone~~ and `code`!",
    "# Title\n\n> A quote\n> > in a quote\n\n---\n\n- one\n  - two\n\n1. three\n2) four\n",
    "[A link](https://example.com/a_(b) 'title'), <https://example.com>, [a reference][1].\n\n[1]: https://example.com",
    "Raw <b>HTML</b> and <img src=x> are escaped by the renderer, as are 1 < 2 && 3 > 2.",
    f"{TABLE}\n| `a \\| b` | c |",
    '```python\nprint("<b>")\n\n\tx = ![1]\n```\nAfter.',
    "```Rust title=main.rs\nlet v = vec![1, 2];\n```",
    "~~~sql\nSELECT 1\n```\n~~~\n",
    "````md\n```\n![alt](a.png)\n```\n@startuml\n````",
    "1. Install:\n   ```bash\n   make\n\n   make run\n   ```\n2. Then:\n    ```js\n    ![1]\n    ```\n",
    "- a\n  - b\n    ```js\n    x\n    ```\n  - ```js\n    y\n    ```\n",
    "1. With a tab:\n\t```js\n\tx\n\t```",
    "> ```js\n> x\n>\n> ![y](z)\n> ```\n\n> - a\n>   ```js\n>   x\n>   ```",
    "  ```js\nless indented\n```",
    "Indented code:\n\n    ```\n    ![alt](a.png)\n    @startuml\n\n    ```\n",
    "Use `vec![1, 2]`, or see [the book](https://example.com) on `![alt](a.png)` and ``a ` ![b]``.",
    "An escaped \\![image](a.png), mail@startuml.example, and @start.",
    "```not a fence``` but code, and ``` alone, and **```** too.",
    "año 日本語 🙂 \\ \u2028 \0 trailing spaces  \n\n\n",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_markdown_passes_byte_for_byte(text):
    assert not dangers(text)
    assert guarded(text) == guarded(*text) == text


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("```\n<img src=x>\n```", "```text\n<img src=x>\n```"),
        ("~~~mermaid\n<b>\n~~~", "~~~text\n<b>\n~~~"),
        ("```echarts\n{}\n```", "```text\n{}\n```"),
        ("> - ```\n>   <b>\n>   ```", "> - ```text\n>   <b>\n>   ```"),
        ("a\r```\r<b>\r\n```", "a\n```text\n<b>\n```"),
        ("```js | a\n-|-\n![a](u)\n```", "```text\n-|-\n![a](u)\n```"),
        ("1. a\n   ```js\n![a](u)\n```\n<b>", "1. a\n   ```js\n   ![a](u)\n   ```\n<b>"),
        ("> ```js\n![a](u)", "> ```js\n> ```\n[a](u)"),
        ("a\n    ```js\n    ![a](u)\n    ```", "a\n    \n```js\n![a](u)\n```"),
        ("See ![a cat](https://example.com/c.png).", "See [a cat](https://example.com/c.png)."),
        ("![r]\n\n[r]: u", "[r]\n\n[r]: u"),
        ("Wow!![a](u)", "Wow!\\![a](u)"),
        ("`a ![a](u)", "`a [a](u)"),
        ("[ `![a](u)` ``", "[ `\\![a](u)` ``"),
        ("a | b\n-|-\n`| ![a](u)`", "a | b\n-|-\n`| [a](u)`"),
        ("@startuml\nA -> B\n@enduml", "\\@startuml\nA -> B\n@enduml"),
        ("a\n- @startuml", "a\n- \\@startuml"),
    ],
)
def test_only_what_is_unsafe_is_rewritten(written, sent):
    assert guarded(written) == guarded(*written) == sent
    assert not dangers(sent)


def test_plain_tokens_are_never_held_back():
    guard = Guard()
    words = ["<ab-1:25>", " the", "\n", "  ", ".", "\n- item", " \\", "end\n", " ", ",", "\n\n", ' "q"', "1.", " `x`"]
    for first in words:
        for second in words:
            assert guard.feed(first) == first
            assert guard.feed(second) == second


@pytest.mark.parametrize("undecided", ["Hi!", "``", "```pyth", "@startu", "`vec![1", "```js\n  ``"])
def test_text_is_held_no_longer_than_its_line(undecided):
    guard = Guard()
    sent = guard.feed(undecided)
    assert len(sent) < len(undecided)
    sent += guard.feed("\n")
    assert sent.count("\n") == undecided.count("\n") + 1
    assert guard.flush() == ""


@pytest.mark.parametrize(
    ("start", "again"),
    [
        ("", "`"),
        ("```", "x"),
        ("", " "),
        ("", "> "),
        ("```js\n", " "),
        ("```js\n", "`"),
        ("`![", "a"),
        ("", "`!["),
        ("", "!"),
    ],
)
def test_what_is_held_stays_small_however_long_the_line(start, again):
    guard = Guard()
    sent = guard.feed(start) + "".join(guard.feed(again) for _ in range(2000))
    rest = guard.flush()
    assert len(rest) < 450
    assert sent + rest == guarded(start + again * 2000)
    assert not dangers(sent + rest)


def test_a_block_is_set_apart_by_blank_lines_and_no_more():
    guard = Guard()
    sent = guard.insert(PLAN) + guard.feed("Here!") + guard.insert(TABLE) + guard.insert(CHART) + guard.feed("Done.")
    assert sent == f"{PLAN}\n\nHere!\n\n{TABLE}\n\n{CHART}\n\nDone."


def test_a_block_closes_the_fence_that_the_model_left_open():
    guard = Guard()
    sent = guard.feed("- ````\n  <b>") + guard.insert(CHART) + guard.feed("```\n<i>") + guard.flush()
    fences = [(token.info, token.level) for token in tokens(sent) if token.type == "fence"]
    assert fences == [("text", 2), ("echarts", 0), ("text", 0)]


def test_a_list_of_ours_joins_none_of_the_models():
    guard = Guard()
    sent = guard.feed("1. mine") + guard.insert(PLAN) + guard.feed("1. mine too")
    assert MARKDOWN.render(sent) == "".join(map(MARKDOWN.render, ["1. mine", PLAN, "1. mine too"]))


def test_text_after_a_flush_cannot_join_what_came_before():
    guard = Guard()
    assert guard.feed("a!") + guard.flush() + guard.flush() + guard.feed("[b](u)") == "a!\n[b](u)"
