"""From spans to what is recorded of their traces. These are plain functions, so they can run in any process."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from tabmate.analysis.detectors import worst_first
from tabmate.analysis.examining import Examined, examine, examine_lazily
from tabmate.analysis.formats import NoSpans, NotATrace, read
from tabmate.analysis.masking.text import mask_json, plain
from tabmate.analysis.report import Timing, TraceSummary
from tabmate.analysis.reporting import outline, report
from tabmate.analysis.thresholds import Thresholds
from tabmate.errors import BadInput
from tabmate.stores.traces.entries import AnalysedTrace, Origin, TraceEntry, pack_report
from tabmate.stores.traces.store import TRACES_PER_SESSION
from tabmate_interactions.exports.parcels import Parcel, unwrap
from tabmate_interactions.exports.sampling import StorageQuota

MAX_TRACES_PER_FILE = 5000  # that are counted
_NOTE_VALUES, _NOTE_CHARACTERS = 200, 2000


@dataclass(frozen=True)
class Interaction:
    traces: list[AnalysedTrace] = field(default_factory=list)  # oldest first
    left_out: int = 0
    note: str = ""  # for JSON that is no trace


def pack_interaction(data: bytes, thresholds: Thresholds, history: Sequence[Timing], is_file: bool) -> Interaction:
    """What a page sends may be any JSON. A file that somebody chose must be a trace."""
    try:
        spans = read(data).spans
    except NoSpans:
        if is_file:
            raise
        return Interaction()
    except NotATrace as other:
        if is_file:
            raise BadInput("Not a trace: this is JSON, but not OTLP, Jaeger, Zipkin v2 or HAR.") from None
        masked = json.dumps(mask_json(other.value, _NOTE_VALUES), ensure_ascii=False)
        return Interaction(note=plain(masked, _NOTE_CHARACTERS))

    examined = examine(spans, thresholds, history)
    counted = _worst_and_newest(examined, MAX_TRACES_PER_FILE)
    stored = {one.trace for one in _worst_and_newest(counted, TRACES_PER_SESSION)}
    traces = [_with_report(one, "upload") if one.trace in stored else _outlined(one, "upload") for one in counted]
    return Interaction(traces, left_out=len(examined) - len(counted))


def pack_gathered(
    parcels: Sequence[Parcel], thresholds: Thresholds, history: Sequence[Timing], quota: StorageQuota | None
) -> list[AnalysedTrace]:
    """With a `quota`, only the traces that it takes get a report."""
    traces = []
    for examined in examine_lazily(unwrap(parcels), thresholds, history):
        traces.append(_sampled(examined, quota) if quota else _with_report(examined, "export"))
        examined.trace.release()
    return traces


def _worst_and_newest(examined: list[Examined], most: int) -> list[Examined]:
    """Up to half are the worst, each route's worst before the second of any, and the newest fill the rest."""
    if len(examined) <= most:
        return examined
    faulty = sorted((one for one in examined if one.found), key=lambda one: worst_first(one.found[0]))
    worst_of_route: dict[str, Examined] = {}
    for one in faulty:
        worst_of_route.setdefault(one.trace.route, one)
    worst = list(dict.fromkeys(one.trace for one in (*worst_of_route.values(), *faulty)))
    newest = (one.trace for one in reversed(examined))
    kept = set(list(dict.fromkeys([*worst[: most // 2], *newest]))[:most])
    return [one for one in examined if one.trace in kept]


def _sampled(examined: Examined, quota: StorageQuota) -> AnalysedTrace:
    outlined = _outlined(examined, "export")
    return _with_report(examined, "export") if quota.take(outlined.entry) else outlined


def _with_report(examined: Examined, origin: Origin) -> AnalysedTrace:
    summary, packed = pack_report(report(examined.trace, examined.found))
    return AnalysedTrace(_entry(examined, summary, origin), summary, examined.run, packed)


def _outlined(examined: Examined, origin: Origin) -> AnalysedTrace:
    summary = outline(examined.trace, examined.found)
    return AnalysedTrace(_entry(examined, summary, origin), summary, examined.run)


def _entry(examined: Examined, summary: TraceSummary, origin: Origin) -> TraceEntry:
    request = examined.trace.first.span
    return TraceEntry.of(summary, examined.trace.key, origin, request.attributes.get("url", ""), request.status)
