"""Which files of the agent folder are the team's documents."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from tabmate.text import well_formed

MARKDOWN = (".md", ".markdown", ".mdx")
TEXT = (".txt", ".text", ".rst")
HTML = (".html", ".htm")
PDF = (".pdf",)
# What lies beside documents without being one.
_ASSETS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".js", ".woff", ".woff2", ".db", ".ini")


@dataclass
class Listing:
    """By the path inside `knowledge/`, with forward slashes."""

    documents: dict[str, Path] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """With the reason, as the end of a sentence."""


def knowledge_folder(agent_folder: Path) -> Path | None:
    """In any letter case, as a folder made on Windows means it."""
    found = (path for path in sorted(agent_folder.iterdir()) if path.name.lower() == "knowledge" and path.is_dir())
    return next(found, None)


def list_files(folder: Path) -> Listing:
    """Follows links, as a team may link its docs in. PDFs come last, since they are slow to read."""
    listing = Listing()
    visited: set[Path] = set()

    def name_of(path: Path) -> str:
        return well_formed(path.relative_to(folder).as_posix())

    def cannot_list(error: OSError) -> None:
        listing.skipped[name_of(Path(error.filename))] = f"this folder cannot be listed ({error.strerror})"

    for parent, folders, files in os.walk(folder, onerror=cannot_list, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(_is_visible, folders))
        for file in sorted(filter(_is_visible, files)):
            path = Path(parent, file)
            if path.suffix.lower() in MARKDOWN + TEXT + HTML + PDF:
                listing.documents[name_of(path)] = path
            elif path.suffix.lower() not in _ASSETS:
                listing.skipped[name_of(path)] = "only .md, .txt, .html and .pdf files are read, so save it as one"
    listing.documents = dict(sorted(listing.documents.items(), key=lambda item: item[1].suffix.lower() in PDF))
    return listing


def _is_visible(name: str) -> bool:
    """Not what git, Kubernetes, Word or a Mac's zip leave in a folder."""
    return not name.startswith((".", "~$", "__MACOSX"))
