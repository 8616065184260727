"""Which requests are alike, where the address alone does not show which part is an id, as in `/users/ann`."""

import re
from collections import defaultdict

from msgspec.structs import replace

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.names import has_catch_all_route
from tabmate.analysis.activity.roles import Role

_FEW_CALLS = 5
_NAMES_IN_ONE_FOLDER = 12
# What lies directly under these is an API's different resources.
_API_ROOT = re.compile(r"(?://[^/]*|/api|/rest|/v\d+| )\Z")


def unify_addresses(calls: list[Call]) -> None:
    """Give one shape to requests that the other side served by one route, or to many that differ only in the end."""
    if len(calls) < _FEW_CALLS or Role.HTTP not in {call.action.role for call in calls}:
        return
    by_route: dict[object, list[Call]] = defaultdict(list)
    by_folder: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        if call.action.role is not Role.HTTP or "graphql_operation" in call.span.attributes:
            continue
        served = next((child.span for child in call.node.children if "route" in child.span.attributes), None)
        if served and not has_catch_all_route(served):
            by_route[served.service, served.attributes["route"], call.action.shape.partition(" ")[0]].append(call)
        elif call.span.transfer is None:  # a page's own files share folders too
            by_folder[call.action.shape.rpartition("/")[0]].append(call)

    for alike in by_route.values():
        _unify(alike, least=2)
    for folder, alike in by_folder.items():
        if not _API_ROOT.search(folder):
            _unify(alike, least=_NAMES_IN_ONE_FOLDER)


def _unify(calls: list[Call], least: int) -> None:
    shapes = {tuple(call.action.shape.split("/")) for call in calls}
    if len(shapes) < least or len(set(map(len, shapes))) > 1:
        return
    shape = "/".join(parts[0] if len(set(parts)) == 1 else "{id}" for parts in zip(*shapes, strict=True))
    for call in calls:
        call.action = replace(call.action, shape=shape)
