"""Signing in, which hashes a password and is slow on purpose. No span records that, so it can only be guessed."""

import re

from tabmate.analysis.timeline.tree import Node

_WHOLE_WORD = re.compile(r"(?<![a-z])(?:log[-_]?in|sign[-_]?(?:in|up)|register|password)(?![a-z])", re.IGNORECASE)


def is_sign_in_by_name(handler: Node) -> bool:
    span = handler.span
    return span.attributes.get("method") == "POST" and bool(_WHOLE_WORD.search(span.path.partition("?")[0]))
