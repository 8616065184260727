"""A problem's id: the same for one cause in one place, whatever the values, counts, line numbers or machine."""

import re

from tabmate.stores.traces.report import Code, FindingKind
from tabmate_interactions.spans import digest

# Numbers and hashes: ports, shards, line numbers in the names of closures, and what a bundler adds to a file's name.
_VARYING = re.compile(r"\b(?=[a-f]*\d)[\da-f]{6,}\b|\d+")


def problem_id(kind: FindingKind, service: str, route: str, cause: str, code: Code | None) -> str:
    """Sixteen hex digits. `cause` is what the finding is about, without its values."""
    # The folder differs from one machine to the next, and the line from one commit to the next.
    file = re.split(r"[/\\]", code.file)[-1] if code and code.file else ""
    function = code.function if code and code.function else ""
    place = _VARYING.sub("", f"{file} {function}")
    return digest("\n".join((kind, service, route, cause, place)))
