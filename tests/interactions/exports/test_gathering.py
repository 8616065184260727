"""When a gathered trace falls due, and that its spans come out as they went in."""

import zlib

import msgspec
import pytest

from tabmate.analysis.formats import export_as_recording
from tabmate.runtime.users import Users
from tabmate_interactions.exports.gathering import Gathering, GatheringLimits
from tabmate_interactions.exports.parcels import Parcel, unwrap, wrap_exceptions, wrap_export
from tests.support.recordings import labels, recorded
from tests.support.trace_builders import encode, flatten, logs, loop, otlp, request

NEVER = 3_600_000


@pytest.fixture
def gathering(redis, keys):
    return Gathering(redis, keys, GatheringLimits(quiet_ms=NEVER, rootless_ms=NEVER))


def parcels_of(spans, number=1):
    return wrap_export(encode(otlp(spans, f"{number:032x}")), False, Users(), 0)[0]


async def due(gathering):
    claim = await gathering.claim()
    await gathering.release(claim)
    return [trace.span_count for trace in claim.traces]


async def test_a_trace_is_due_at_once_when_it_has_just_as_many_spans_as_its_root_says(gathering):
    root, *queries = flatten(request(200, *loop(12), tags={"tabmate.whole": 13}))

    await gathering.add("app", parcels_of(flatten(request(200, *loop(3))), 2))
    await gathering.add("app", parcels_of([*queries[6:], root]))
    await gathering.add("app", parcels_of([*queries[6:], root]))
    assert await due(gathering) == []

    await gathering.add("app", parcels_of(queries[:6]))
    assert await due(gathering) == [13]


async def test_a_span_that_comes_after_a_whole_trace_is_gathered_with_it(redis, keys):
    gathering = Gathering(redis, keys, GatheringLimits(quiet_ms=0))
    *whole, late = flatten(request(200, *loop(12), tags={"tabmate.whole": 12}))

    await gathering.add("app", parcels_of(whole))
    assert await due(gathering) == [12]
    await gathering.add("app", parcels_of([late]))
    assert await due(gathering) == [13]


async def test_a_failure_waits_for_its_exception_if_its_exporter_logs_them(redis, keys):
    gathering = Gathering(redis, keys, GatheringLimits(quiet_ms=0, logged_ms=NEVER))
    failed = flatten(request(20, error=""))
    logged = logs((failed[0].id, 17, {"exception.type": "ValueError"}), trace_id=f"{1:032x}")
    of_another = logs((failed[0].id, 17, {"exception.type": "ValueError"}), trace_id=f"{9:032x}")

    await gathering.add("app", wrap_exceptions(encode(of_another), False))
    await gathering.add("app", parcels_of(failed))
    assert await due(gathering) == []

    await gathering.add("app", wrap_exceptions(encode(logged), False))
    assert await due(gathering) == [1]


def test_spans_come_out_of_their_parcels_unchanged_and_once_whichever_release_wrapped_them():
    for label in labels("main_stacks")[::8]:
        data = recorded("main_stacks", label["file"])
        nameless = {"user": "", "session": "", "client_address": "", "user_agent": ""}
        spans = [msgspec.structs.replace(one, **nameless) for one in export_as_recording(data, protobuf=False).spans]
        [parcel], _, _ = wrap_export(data, False, Users(), 0)
        lines = zlib.compress(b"\n".join(map(msgspec.json.encode, spans)))
        earlier = Parcel(parcel.label.model_copy(update={"version": 1}), lines)

        for parcels in ([parcel], [earlier], [parcel, earlier, parcel]):
            assert unwrap([Parcel.from_bytes(one.to_bytes()) for one in parcels]) == spans
