"""A large share of the request that went to one span's own time, and that no other finding explains."""

from collections.abc import Iterator
from operator import attrgetter

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import CALLS, Role, label
from tabmate.analysis.activity.sign_in import is_sign_in_by_name
from tabmate.analysis.activity.waiting import may_be_a_stream
from tabmate.analysis.call_sites import SampledFunction, by_function
from tabmate.analysis.detectors.evidence import Case, Evidence, code_of, grouped, in_template, subject_of
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.stretches import Stretch, length, union, without
from tabmate.analysis.timeline.timing import covered
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.trace import Trace
from tabmate.analysis.wording import duration_ns, query

_PARTS = 4  # like spans are added up, if each is at least this fraction of the limit
_FUNCTION_SHARE = 0.25
_TOKENS = (("input_tokens", "in"), ("output_tokens", "out"))


def bottleneck(case: Case) -> Iterator[Evidence]:
    trace = case.trace
    least = case.limits.bottleneck_ms * MILLISECOND
    if trace.request.duration < least:
        return
    ordinary = case.limits.ordinary_time_ms * MILLISECOND
    candidates = [node for node in trace.nodes if node.own_path * _PARTS > least and _could_be_blamed(trace, node)]
    for nodes in grouped(candidates, lambda node: (node.entry, _shape(trace, node))).values():
        if not case.is_a_bottleneck(sum(node.own_path for node in nodes)):
            continue
        stretches = [stretch for node in nodes for stretch in _own_time(case, node)]
        time = length(stretches)
        if case.is_a_bottleneck(time) and (time >= ordinary or _is_suspect(nodes, stretches, least)):
            yield _evidence(case, nodes, stretches)


def _could_be_blamed(trace: Trace, node: Node) -> bool:
    return node.action.role not in (Role.WAIT, Role.PLUMBING) and not trace.is_streaming(node)


def _is_suspect(nodes: list[Node], stretches: list[Stretch], least: float) -> bool:
    """Whether the time has one source in the app's code. A framework's, between calls or on a first load, has none."""
    if _hashes_a_password(nodes[0]) or _is_in_libraries(nodes, length(stretches)):
        return False
    functions = by_function(sample for node in nodes for sample in node.span.own_time)
    return _has_one_source(stretches, least) or any(function.ms * MILLISECOND >= least * 2 for function in functions)


def _is_in_libraries(nodes: list[Node], time: int) -> bool:
    """Whether the probe watched this time, and found little of it under any line of the app's."""
    own = sum(sample.ms for node in nodes for sample in node.span.own_time) * MILLISECOND
    return all(node.span.sampled for node in nodes) and own < time * _FUNCTION_SHARE


def _has_one_source(stretches: list[Stretch], least: float) -> bool:
    """Whether the time lies in one long stretch, or nearly all in long ones that are alike."""
    lengths = [end - start for start, end in stretches]
    longest = max(lengths, default=0)
    alike = sum(one for one in lengths if one * 2 >= longest and one * _PARTS * 2 >= least)
    return longest >= least or (alike >= least and alike >= sum(lengths) * 0.75)


def _hashes_a_password(node: Node) -> bool:
    return node.entry is not None and node.action.role is Role.WORK and is_sign_in_by_name(node.entry)


def _shape(trace: Trace, node: Node) -> str:
    return (trace.call_of(node) or node).action.shape


def _own_time(case: Case, node: Node) -> list[Stretch]:
    if case.explained.get(node, 0) >= node.own_path * 0.75:
        return []
    # Work that overlaps other work is off the critical path, but its time is still not the parent's own.
    taken = [(child.start, child.end) for child in node.awaited]
    stream_start = case.trace.stream_start(node)
    if stream_start is not None:
        taken.append((stream_start, case.trace.request.end))
    return without(case.unexplained(node.segments), union(taken))


def _evidence(case: Case, nodes: list[Node], stretches: list[Stretch]) -> Evidence:
    trace, time = case.trace, length(stretches)
    node = max(nodes, key=attrgetter("own_path"))
    call = trace.call_of(node)
    count = len({trace.call_of(one) or one for one in nodes})
    figures = duration_ns(time) + (f" in {count} runs" if count > 1 else "") + case.of_request(time)
    sampled = _slowest_function(nodes, time)
    if call:
        subject = subject_of(call)
        detail, advice = _about_a_call(call, figures)
    else:
        subject = trace.name if node is trace.first else label(node.span)
        if sampled:
            detail, advice = _about_a_function(sampled, time, figures), ""
        else:
            detail, advice = _about_own_work(trace, node, stretches, figures)

    # Fixing it gains nothing while a sibling runs just as long beside it.
    own = call.nodes if call else (node,)
    siblings = own[0].parent.awaited if own[0].parent else trace.tree.tops
    others = (other for other in siblings if other not in own and other.action.role is not Role.WAIT)
    beside = covered(others, node.start, node.end)
    return Evidence(
        "bottleneck",
        subject,
        _shape(trace, node),
        list(dict.fromkeys([*own, *nodes])),
        count,
        total=time,
        saving=min(time, node.duration - beside) if count == 1 and beside else time,
        detail=detail,
        advice=advice,
        code=sampled.code if sampled else code_of(own),
        is_query=call is not None and subject == call.span.statement,
    )


def _slowest_function(nodes: list[Node], time: int) -> SampledFunction | None:
    """The function that the sampler saw most, if it took a large enough part of the time."""
    functions = by_function(sample for node in nodes for sample in node.span.own_time)
    is_large = functions and functions[0].ms * MILLISECOND >= time * _FUNCTION_SHARE
    return functions[0] if is_large else None


def _about_a_function(sampled: SampledFunction, time: int, figures: str) -> str:
    name = sampled.code.function or sampled.code.file
    spent = round(sampled.ms * MILLISECOND)
    where = name if spent >= time * 0.9 else f"the app's own code, {duration_ns(spent)} of it to {name}"
    return f"{figures}, went to {where}."


def _about_a_call(call: Call, figures: str) -> tuple[str, str]:
    attributes = call.span.attributes
    if call.action.role is Role.MODEL:
        tokens = [f"{attributes[key]} tokens {way}" for key, way in _TOKENS if key in attributes]
        return (
            f"Waited {figures}, for {attributes['model']}" + (f": {' and '.join(tokens)}." if tokens else "."),
            "Time grows with the tokens written. Ask for a shorter answer, stream it, or use a faster model.",
        )
    if call.action.role is Role.CONNECT:
        return f"Connecting took {figures}.", "Look at DNS and the network, and keep the connection open for reuse."
    if any(child.entry is child for node in call.nodes for child in node.awaited):
        return (
            f"{figures}, passed on the way to and from the other side.",
            "Look at the network, the connection pool, and any queue in front of the other service.",
        )
    return f"Waited {figures}.", "The time passed on the other side: trace that service too, or cache its answer."


def _about_own_work(trace: Trace, node: Node, stretches: list[Stretch], figures: str) -> tuple[str, str]:
    if "template" in node.span.attributes:
        return (
            f"{figures}, went to rendering the template {node.span.attributes['template']}.",
            "Render less: page the rows, cache the fragment, or move work out of the template's loops.",
        )
    advice = _where_to_look(trace, node, length(stretches))
    start, end = max(stretches, key=lambda stretch: stretch[1] - stretch[0])
    steps = [child for child in node.awaited if _is_a_landmark(child)]
    before = max((step for step in steps if step.end <= start + MILLISECOND), key=attrgetter("end"), default=None)
    after = next((step for step in steps if step.start >= end - MILLISECOND), None)
    sides = [f"{word} {_name(trace, step)}" for word, step in (("after", before), ("before", after)) if step]
    if node.entry and may_be_a_stream(node.entry, trace.calls_in(node.entry)):
        advice += " No content type was recorded, so it may also be a stream, which is meant to stay open."
    if not sides:
        return f"{figures}, went to its own work.{in_template(node)}", advice
    if after and _may_hide_a_pool(trace, after):
        advice += " If it does no work there, it waited for a database connection, which this driver does not record."
    part = (
        "It lies"
        if (end - start) * 10 >= length(stretches) * 9
        else f"The longest part, {duration_ns(end - start)}, lies"
    )
    return f"{figures}, is uninstrumented time. {part} {' and '.join(sides)}.", advice


def _where_to_look(trace: Trace, node: Node, time: int) -> str:
    if _is_in_libraries([node], time):
        return (
            "It went to libraries, under no line of yours. Unless it was a first load, give them less data to work on."
        )
    if any(scope.startswith("@") for scope in trace.scopes[node.span.service]):  # npm's names
        return "Profile this code with node --cpu-prof, and move heavy work off the event loop or out of the request."
    return "Profile this code. If it is Python or Java code of your own, tabmate trace names the function and the line."


def _may_hide_a_pool(trace: Trace, step: Node) -> bool:
    """Whether this is the request's first query, and no span shows how it got its connection."""
    handler = next((handler for handler in trace.handlers if handler.node is step.entry), None)
    if handler is None or handler.connections:
        return False
    first = next((call for call in handler.calls if call.action.role is Role.QUERY), None)
    return first is not None and step in first.nodes and first.span.attributes.get("system") != "sqlite"


def _is_a_landmark(node: Node) -> bool:
    role = node.action.role
    return role is Role.WORK or (role in CALLS and role is not Role.HOUSEKEEPING)


def _name(trace: Trace, node: Node) -> str:
    call = trace.call_of(node)
    return query(subject_of(call) if call else label(node.span), 90)
