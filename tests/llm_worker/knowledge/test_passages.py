"""From files, as teams really save them, to passages."""

import io
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from tabmate_llm_worker.knowledge.passages import Skipped, read_folder, read_passages
from tabmate_llm_worker.knowledge.splitting import MAX_CHARACTERS, split

MARKDOWN = """---
title: "Café runbook"
---
Ask Zoë first – it isn’t urgent.

## Restart the `pay_worker` {#restart}

```sh
# not a heading
payctl restart
```

### Afterwards

Check the queue.

Refunds
-------

Over 500 € needs two people.
"""


def pdf(pages, bookmarks=(), password=None):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for lines in pages:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
        content = ContentStream(None, writer)
        content.set_data(f"BT /F 12 Tf 20 TL 50 750 Td {' '.join(f'({line}) Tj T*' for line in lines)} ET".encode())
        page.replace_contents(content)
    for title, page in bookmarks:
        writer.add_outline_item(title=title, page_number=page)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def passages(name, data):
        (tmp_path / name).write_bytes(data)
        return [(passage.heading, passage.text) for passage in read_passages(name, tmp_path / name)]

    return passages


@pytest.mark.parametrize(
    "data",
    [
        MARKDOWN.encode(),
        MARKDOWN.replace("\n", "\r\n").encode("utf-8-sig"),
        MARKDOWN.encode("utf-16"),
        MARKDOWN.replace("## ", "##\xa0").replace("Check", "\x1b[32mCheck\0\x1b[0m").encode(),
    ],
    ids=["clean", "notepad", "powershell", "pasted"],
)
def test_markdown_is_split_along_its_headings_however_it_was_saved(read, data):
    assert read("runbook.md", data) == [
        ("Café runbook", "Ask Zoë first – it isn’t urgent."),
        ("Café runbook › Restart the pay_worker", "```sh\n# not a heading\npayctl restart\n```"),
        ("Café runbook › Restart the pay_worker › Afterwards", "Check the queue."),
        ("Café runbook › Refunds", "Over 500 € needs two people."),
    ]


@pytest.mark.parametrize("text", ["It’s 20°C ± 2°C.", "é", "½ × ¼", "日本語"])
def test_utf_8_is_never_taken_for_another_encoding(read, text):
    assert read("note.txt", text.encode()) == [("", text)]


def test_only_a_yaml_mapping_is_front_matter(read):
    assert read("a.md", b"---\n# notes\ntitle: >\n  On\n  call\n---\nPhone.") == [("On call", "Phone.")]
    assert "Ask first" in str(read("b.md", b"---\nAsk first.\n\n---\nPhone."))


def test_text_needs_no_heading_and_a_heading_no_text(read):
    assert read("wifi.txt", b"The wifi is Harbour.\n") == [("", "The wifi is Harbour.")]
    assert read("note.md", b"# The wifi is Harbour") == [("The wifi is Harbour", "The wifi is Harbour")]


def test_a_web_page_loses_its_menus_and_scripts(read):
    page = b"""<html><head><title>On call</title><script>track()</script><body><nav>Home</nav>
        <p>Phone&nbsp;<a href="tel:4417">4417</a>.</p><h2>Escalation<a class="headerlink">#</a></h2>
        <ul><li>Wait</li><li>Phone max_retries</li></ul><pre># shell</pre>"""

    assert read("on-call.html", page) == [
        ("On call", "Phone 4417."),
        ("On call › Escalation", "* Wait\n* Phone max_retries\n\n```\n# shell\n```"),
    ]


def test_a_pdf_is_split_at_its_bookmarks_or_else_by_page(read):
    pages = [["1 Backups", "They run nightly.", "2 Restores"], ["Ask first."]]

    assert read("a.pdf", pdf(pages, [("Backups", 0), ("Restores", 0)])) == [
        ("Backups", "They run nightly."),
        ("Restores", "Ask first."),
    ]
    assert read("b.pdf", pdf(pages)) == [("Page 1", "\n".join(pages[0])), ("Page 2", "Ask first.")]


def test_a_file_that_cannot_be_read_is_named_with_the_cause_and_costs_only_itself(tmp_path):
    causes = {
        "cut.pdf": (pdf([["Text"]])[:200], "damaged"),
        "locked.pdf": (pdf([["Text"]], password="secret"), "password"),
        "scan.pdf": (pdf([[]]), "OCR"),
        "empty.md": (b"", "no text"),
        "binary.txt": (bytes(range(256)) * 20, "not UTF-8"),
        "western.md": (MARKDOWN.encode("cp1252"), "not UTF-8"),
        "unmarked.txt": ("Plain text.".encode("utf-16-le"), "not UTF-8"),
        "plan.docx": (b"PK", "save it as one"),
    }
    for name, (data, _) in causes.items():
        (tmp_path / name).write_bytes(data)
    os.mkfifo(tmp_path / "pipe.md")
    (tmp_path / "gone.md").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    for unnoticed in ["logo.png", ".DS_Store", "~$plan.docx"]:
        (tmp_path / unnoticed).write_bytes(b"\0")
    (tmp_path / "GOOD.MD").write_text("Good.")

    results = list(read_folder(tmp_path))

    skipped = {result.file: result.reason for result in results if isinstance(result, Skipped)}
    assert set(skipped) == {*causes, "pipe.md", "gone.md"}
    for name, (_, cause) in causes.items():
        assert cause in skipped[name], name
    assert [result[0].file for result in results if isinstance(result, list)] == ["GOOD.MD"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "word ", "End. ", "\n", "\n\n", "字。"]), st.integers(1, 1500)), max_size=8
    )
)
def test_a_long_section_is_cut_to_size_and_loses_no_character(runs):
    text = "".join(piece * times for piece, times in runs)

    pieces = list(split(text))

    assert all(0 < len(piece) <= MAX_CHARACTERS for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


@pytest.mark.parametrize("before", [0, 220, 235])
@pytest.mark.parametrize("note", ["Short.", "A long note. " * 100], ids=["short", "long"])
@pytest.mark.parametrize("cell", ["", "th", "td"])
def test_every_row_of_a_long_table_comes_whole_under_its_header(read, before, note, cell):
    rows = [("Service", "Notes"), *((f"api-{number}", note.strip()) for number in range(2000 // len(note) + 2))]
    header, *lines = (f"| {name} | {text} |" for name, text in rows)
    intro = "word " * before
    if cell:
        tags = [cell] + ["td"] * len(lines)
        table = "".join(f"<tr><{t}>{a}</{t}><{t}>{b}</{t}></tr>" for t, (a, b) in zip(tags, rows, strict=True))
        passages = read("a.html", f"<p>{intro}</p><table>{table}</table><p>After.</p>".encode())
    else:
        passages = read("a.md", "\n".join([intro, "", header, "| --- | --- |", *lines, "", "After."]).encode())

    for line in lines:
        [text] = [text for _, text in passages if line in text]
        assert text.count(f"{header}\n| --- | --- |\n| api-") == 1


@pytest.mark.parametrize(
    ("opening", "row", "closing"),
    [
        ("!!! note\n\n    | Sku | Price |\n    |---|---|", "    | sku-{} | 7 |", ""),
        ("<details>\n| Sku | Price |\n|---|---|", "| sku-{} | 7 |", "</details>"),
        ("<table>\n<tr><th>Sku</th><th>Price</th></tr>", "<tr>\n<td>sku-{}</td>\n<td>7</td>\n</tr>", "</table>"),
    ],
    ids=["indented", "after a tag", "in HTML"],
)
def test_a_table_keeps_its_header_however_the_markdown_holds_it(read, opening, row, closing):
    passages = read("a.md", "\n".join([opening, *map(row.format, range(200)), closing]).encode())

    with_rows = [text for _, text in passages if "sku-" in text]
    assert (len(with_rows) > 1, "".join(with_rows).count("sku-")) == (True, 200)
    assert all("| Sku | Price |" in text for text in with_rows)


def test_every_piece_of_a_long_code_block_lies_in_its_fence(read):
    code = [f"# step {number}" for number in range(400)]

    passages = read("a.md", "\n".join(["````sh", *code, "````"]).encode())

    pieces = [text.split("\n") for _, text in passages]
    assert (len(pieces) > 2, {(lines[0], lines[-1]) for lines in pieces}) == (True, {("````sh", "````")})
    assert [line for lines in pieces for line in lines[1:-1]] == code
