"""What a request is called, and which requests are worth comparing."""

import re

from tabmate.analysis.activity.roles import label, without_ids
from tabmate.analysis.spans import Span
from tabmate.analysis.timeline.tree import Node
from tabmate_probe.masking.addresses import is_catch_all

# Some instrumentation passes off the path as the route.
_NUMBER_IN_PATH = re.compile(r"/(?:\d+|[\da-fA-F-]{16,}|\*\*\*)(?:/|\Z)")


def has_catch_all_route(span: Span) -> bool:
    return bool(span.path and is_catch_all(span.attributes.get("route") or span.name))


def route_of(span: Span, name: str) -> str:
    """The same for all requests that are worth comparing. A route that the app declares holds no ids."""
    declared = span.attributes.get("route")
    is_declared = declared and name.endswith(declared) and not _NUMBER_IN_PATH.search(declared)
    return name if is_declared else without_ids(name)


def request_name(span: Span, nodes: list[Node]) -> str:
    """A route that matches anything names nothing, and a host differs from one machine to the next."""
    name = label(span).removeprefix("HTTP ")
    is_named_by_address = span.path and "route" not in span.attributes and name.endswith(span.attributes["url"])
    if is_named_by_address or has_catch_all_route(span):
        name = f"{span.attributes.get('method', '')} {span.path}".strip()
    if name.rstrip("/").endswith(("/graphql", "/gql")):
        operations = (node.span.attributes.get("graphql_operation") for node in nodes)
        name = f"{name} {next(filter(None, operations), '')}".rstrip()
    return name
