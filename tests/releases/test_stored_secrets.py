"""Release 0.2.0 stored traces with secrets in their paths and exceptions."""

import json
import zlib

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
