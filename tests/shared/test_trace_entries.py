from tabmate.stores.traces.entries import TraceEntry
from tests.support.trace_reports import orders


def test_a_task_with_no_status_has_failed_if_any_kind_of_finding_ended_it():
    slow = orders()
    ended = slow.model_copy(update={"findings": [slow.findings[0].model_copy(update={"unhandled": True})]})

    assert not TraceEntry.of(slow, "key", "export").failed
    assert TraceEntry.of(ended, "key", "export").failed
