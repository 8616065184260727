"""What is wrong with the recording itself, and how each flaw weakens the conclusions."""

from collections.abc import Iterator

from tabmate.analysis.activity.sign_in import is_sign_in_by_name
from tabmate.analysis.activity.waiting import is_stream_by_name
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.trace import Trace
from tabmate.analysis.wording import counted, duration_ns

_SLOW_ENOUGH_TO_EXCUSE = 100 * MILLISECOND


def caveats(trace: Trace) -> Iterator[str]:
    tree = trace.tree
    if trace.skew:
        yield (
            f"Clock skew: the services' clocks disagree by as much as {duration_ns(trace.skew)}. The critical path and "
            "the findings use corrected times; the duration and self times are as recorded, and may be too long."
        )
    if tree.orphans and not trace.has_root:
        yield "The root span is missing, so the request may have taken longer, for reasons that are not shown here."
    elif tree.orphans:
        yield (
            f"The parent of {counted(tree.orphans, 'span')} is missing. That work is off the critical path, and its "
            "time may show as another span's own."
        )
    if tree.cycles:
        yield "Some spans are their own ancestors. The cycle was cut, so their nesting and self times may be wrong."
    untimed = len([node for node in trace.nodes if node.span.duration is None or node.span.start is None])
    if untimed:
        spans = counted(untimed, "span")
        yield f"No start or no end was recorded for {spans}. Time spent there shows as the parent's own."
    cut = len([node for node in trace.nodes if node.span.truncated])
    if cut:
        spans = counted(cut, "span")
        yield f"The tracer dropped attributes or events of {spans}, so a statement or a message may be missing."

    overrun = max([node.end for node in trace.nodes]) - trace.request.end
    if overrun > max(MILLISECOND, trace.request.duration // 100):
        yield (
            f"Work went on for {duration_ns(overrun)} after the request had ended. Nobody waited for it, so it is not "
            "on the critical path."
        )
    yield from _guesses(trace)


def _guesses(trace: Trace) -> Iterator[str]:
    """Where only its address kept a slow request from being a finding."""
    request = trace.first
    if request.duration < _SLOW_ENOUGH_TO_EXCUSE:
        return
    if is_stream_by_name(request, trace.calls_in(request)):
        yield "No content type was recorded. That this is a stream, and not slow code, is a guess from its address."
    if is_sign_in_by_name(request):
        yield "Some of its own time is put down to hashing a password. That is a guess from its address."
