"""A message that lay in a queue while the request waited for its result."""

from collections.abc import Iterator

from tabmate.analysis.activity.roles import Role, label
from tabmate.analysis.detectors.evidence import Case, Evidence, code_of, grouped
from tabmate.analysis.timeline.stretches import Stretch, length, union, without
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.trace import Trace
from tabmate.analysis.wording import duration_ns


def queue_wait(case: Case) -> Iterator[Evidence]:
    trace = case.trace
    for tasks in grouped(trace.awaited_tasks, lambda task: (task.span.service, task.action.shape)).values():
        senders = [_sender(trace, task) for task in tasks]
        queued = union([(sender.end, task.start) for sender, task in zip(senders, tasks, strict=True)])
        stretches = case.unexplained(without(queued, _busy(trace, tasks, senders[0])))
        time = length(stretches)
        if not case.is_large_share(time, case.limits.bottleneck_share):
            continue
        queue = senders[0].span.attributes.get("destination") or tasks[0].span.attributes.get("destination")
        yield Evidence(
            "queue_wait",
            label(tasks[0].span),
            tasks[0].action.shape,
            [*tasks, *dict.fromkeys(senders)],
            count=len(tasks),
            total=time,
            saving=time,
            detail=f"Lay in the queue{f' {queue}' if queue else ''} for {duration_ns(time)}{case.of_request(time)}, "
            "before a worker took it.",
            code=code_of(senders[:1]),
            explains=stretches,
        )


def _sender(trace: Trace, task: Node) -> Node:
    """The producer's span or, for a queue that has none, the last write before the task began."""
    parent = task.parent
    assert parent
    if parent.end <= task.start or parent.span.kind == "producer":
        return parent
    writes = [call.node for call in trace.calls_in(parent.entry) if call.action.writes and call.end <= task.start]
    return writes[-1] if writes else parent


def _busy(trace: Trace, tasks: list[Node], sender: Node) -> list[Stretch]:
    """When the request made other calls, or the workers ran its other tasks, and so the queue did not hold it up."""
    calls = [call.node for call in trace.calls_in(sender.entry) if call.action.role is not Role.CACHE]
    return union([(node.start, node.end) for node in calls + tasks])
