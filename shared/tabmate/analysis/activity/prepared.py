"""Statements that are prepared in one span and run in another, as Go and PHP record them."""

import re

from msgspec.structs import replace

from tabmate.analysis.timeline.tree import Node

_EXECUTE = ("::execute", "_execute")
_PREPARE = re.compile(r"[.:_]prepare\Z", re.IGNORECASE)


def lend_statements(nodes: list[Node]) -> None:
    """Give each run of a prepared statement its text, from the span that it links to. PDO records it only there.

    Zipkin keeps no links. A run then gets the text only if one statement alone was prepared since the last run.
    """
    runs = [node for node in nodes if not node.span.statement and node.span.name.endswith(_EXECUTE)]
    if not runs:
        return
    prepared = {node.span.id: node for node in nodes if node.span.statement and prepares(node)}
    waiting: dict[str, list[Node]] = {}  # by instrumentation, since one may wrap another
    has_run: set[str] = set()
    for node in sorted([*prepared.values(), *runs], key=lambda node: node.start):
        span = node.span
        recorder = f"{span.service} {span.scope}"
        if span.statement:
            if recorder in has_run:
                has_run.remove(recorder)
                waiting[recorder] = []
            waiting.setdefault(recorder, []).append(node)
            continue
        has_run.add(recorder)
        candidates = waiting.get(recorder, [])
        source = prepared.get(span.link) if span.link else candidates[0] if len(candidates) == 1 else None
        if source:
            node.span = replace(span, statement=source.span.statement, exact=source.span.exact)


def prepares(node: Node) -> bool:
    return node.span.attributes.get("operation") == "prepare" or bool(_PREPARE.search(node.span.name))
