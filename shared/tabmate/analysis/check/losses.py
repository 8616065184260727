"""What a recording is known to lack. With any such loss, to find nothing proves nothing."""

from collections.abc import Iterator, Sequence

from tabmate.analysis.spans import Span
from tabmate.analysis.wording import counted


def losses(spans: Sequence[Span], dropped: int) -> Iterator[str]:
    """A sentence for each. `dropped` is the most that one sender said it had dropped."""
    if dropped:
        yield f"At least {counted(dropped, 'span')} could not be sent, and what they held is not known."
    # The app's own spans say only where time went. Those of calls and requests hold what fails the check.
    if cut := sum(span.truncated and span.kind != "internal" for span in spans):
        yield f"The tracer cut attributes or events from {counted(cut, 'span')}. Raise its OTEL_SPAN_*_LIMIT."


def lost_requests(spans: Sequence[Span], judged: Sequence[Span]) -> Iterator[str]:
    """A sentence if calls were left out of what is `judged` only because the span above them never came."""
    came = {(span.trace_id, span.id) for span in spans}
    kept = {(span.id, span.start) for span in judged}  # their traces have new ids
    calls = (span for span in spans if span.kind in ("client", "producer") and (span.id, span.start) not in kept)
    if orphans := sum(bool(call.parent_id) and (call.trace_id, call.parent_id) not in came for call in calls):
        yield (
            f"{counted(orphans, 'call')} came without the request that made them. "
            "Its process may have been killed, or its response never read to the end."
        )
