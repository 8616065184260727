"""From a file to the passages that are searched, shown to the model and cited."""

import hashlib
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tabmate.jobs.knowledge import Passage
from tabmate.text import NOT_TEXT, decode
from tabmate_llm_worker.knowledge import files
from tabmate_llm_worker.knowledge.sections import Section, markdown_sections, text_sections
from tabmate_llm_worker.knowledge.splitting import split

MAX_PASSAGES = 50_000
_MAX_FILE_MB = 50
_MAX_SECTION = 200_000  # characters that are sent to a reader
_LINE_END = re.compile(r"\r{1,2}\n|\r")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]{0,20}m|[\0\ufeff]")  # colour codes come with text pasted from a terminal


class Unreadable(Exception):
    """Its message ends the sentence "The file is left out: …"."""


@dataclass(frozen=True)
class Skipped:
    file: str
    reason: str

    def __str__(self) -> str:
        return f"knowledge/{self.file} is left out: {self.reason}."


def read_folder(folder: Path) -> Iterator[list[Passage] | Skipped]:
    """The passages of each file in turn, or why it has none."""
    listing = files.list_files(folder)
    yield from (Skipped(name, reason) for name, reason in listing.skipped.items())
    room = MAX_PASSAGES
    for name, path in listing.documents.items():
        try:
            passages = read_passages(name, path)
        except Unreadable as error:
            yield Skipped(name, str(error))
            continue
        if len(passages) > room:
            yield Skipped(name, f"with it there would be more than {MAX_PASSAGES:,} passages")
        else:
            room -= len(passages)
            yield passages


def read_passages(name: str, path: Path) -> list[Passage]:
    passages = []
    seen: Counter[str] = Counter()
    is_markdown = path.suffix.lower() in {*files.MARKDOWN, *files.HTML}
    for section in _read(path):
        whole = section.text if len(section.text) <= _MAX_SECTION else ""
        heading = " › ".join(section.headings)
        for text in split(section.text):
            seen[heading] += 1
            # Not from the text, so that a link to a passage outlives a correction of it.
            id = hashlib.blake2b(repr((name, heading, seen[heading])).encode(), digest_size=8).hexdigest()
            passages.append(
                Passage(id=id, file=name, heading=heading, text=text, section=whole, is_markdown=is_markdown)
            )
    if not passages:
        is_pdf = path.suffix.lower() in files.PDF
        raise Unreadable("it holds no text, so a scan needs OCR first" if is_pdf else "it holds no text")
    return passages


def _read(path: Path) -> Sequence[Section]:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("it is not an ordinary file")
        if status.st_size > _MAX_FILE_MB * 2**20:
            raise Unreadable(f"it is larger than {_MAX_FILE_MB} MB")
        return _sections(path.suffix.lower(), path.read_bytes())
    except Unreadable:
        raise
    except UnicodeDecodeError as error:
        raise Unreadable(f"it {NOT_TEXT}") from error
    except OSError as error:
        raise Unreadable(f"it cannot be opened ({error.strerror})") from error
    except Exception as error:  # a parser can raise anything at a damaged file
        raise Unreadable(f"it is damaged, or needs a password ({type(error).__name__})") from error


def _sections(suffix: str, data: bytes) -> list[Section]:
    # These two parsers are 20 MB that a folder of Markdown should not pay for.
    if suffix in files.PDF:
        from tabmate_llm_worker.knowledge.pdf import pdf_sections

        return pdf_sections(data)
    text = _decoded(data)
    if suffix in files.HTML:
        from tabmate_llm_worker.knowledge.html import as_markdown

        return markdown_sections(as_markdown(text).replace("\xa0", " "))
    return markdown_sections(text) if suffix in files.MARKDOWN else text_sections(text)


def _decoded(data: bytes) -> str:
    text = _LINE_END.sub("\n", decode(data)).replace("\xa0", " ")
    if text.count("\0") > len(text) / 10:  # more than a stray one, as in a binary file, or UTF-16 without its mark
        raise Unreadable(f"it {NOT_TEXT}")
    return _INVISIBLE.sub("", text)
