"""Release 0.2.0 stored traces with secrets in their paths and exceptions."""

import json
import zlib

from tabmate.analysis.masking.stored import read_summary
from tabmate.stores.traces.entries import ListedTrace, TraceEntry
from tabmate.stores.traces.store import TraceStore
from tests.support.trace_reports import analysed, orders

PATH = "/reset/MQ/cb3k2x-9f86d081884c7d65/"


async def test_a_trace_that_an_earlier_release_stored_is_read_without_its_secrets(redis, keys):
    report = orders(name="GET /PATH").model_dump(mode="json", exclude={"work"})
    report["spans"][0] |= {"error": "ValueError: no card '4111 1111'", "attributes": {"url": "/PATH"}}
    stored = json.dumps(report).replace("/PATH", PATH)
    await redis.hset(keys.waterfall("old"), mapping={"summary": stored, "report": zlib.compress(stored.encode())})
    entry = analysed(orders(name="GET /PATH"), address="/PATH").entry.model_dump_json(exclude={"is_masked"})
    listed = ListedTrace(TraceEntry.read(entry.replace("/PATH", PATH)), record="", token="old")

    store = TraceStore(redis, keys)
    for read in (listed, await store.load([listed]), await store.report("old")):
        assert "/reset/" in repr(read)
        assert "9f86d081" not in repr(read)
        assert "4111" not in repr(read)


def test_masking_leaves_the_count_of_a_findings_other_calls():
    stored = orders().model_dump(mode="json", exclude={"work"})
    calls = "select * from a where id = {}, select * from b, select * from c and 2 more"
    stored["findings"][0] |= {"kind": "serial_calls", "subject": calls.format(4111), "subject_is_query": False}

    assert read_summary(json.dumps(stored)).findings[0].subject == calls.format("?")
