"""The computing in each job: plain functions from bytes to what is kept, which can run in any process."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tabmate.agent_folder.thresholds import Thresholds
from tabmate.stores.traces.store import TRACES_PER_USER, PackedTrace, Run
from tabmate_interactions.analysis import Examined, examine
from tabmate_interactions.formats import NoSpans, NotATrace, read
from tabmate_interactions.masking.text import mask_json, plain
from tabmate_interactions.parcels import Parcel, unwrap
from tabmate_interactions.reporting import report

_NOTE_VALUES, _NOTE_CHARACTERS = 200, 2000


@dataclass(frozen=True)
class Interaction:
    traces: list[PackedTrace] = field(default_factory=list)  # oldest first
    note: str = ""  # for JSON that is no trace


def digest_interaction(data: bytes, thresholds: Thresholds, history: Sequence[Run]) -> Interaction:
    try:
        spans = read(data).spans
    except NoSpans:
        return Interaction()
    except NotATrace as other:
        masked = json.dumps(mask_json(other.value, _NOTE_VALUES), ensure_ascii=False)
        return Interaction(note=plain(masked, _NOTE_CHARACTERS))
    return Interaction(_pack(_worth_keeping(examine(spans, thresholds, history))))


def digest_gathered(parcels: Sequence[Parcel], thresholds: Thresholds, history: Sequence[Run]) -> list[PackedTrace]:
    # A straggler that comes after the rest of its trace was let go must not take the whole one's place.
    known = {run.key: run.span_count for run in history}
    examined = examine(unwrap(parcels), thresholds, history)
    return _pack(one for one in examined if one.trace.has_root or one.run.span_count >= known.get(one.run.key, 0))


def _worth_keeping(examined: list[Examined]) -> list[Examined]:
    """Of more than a user may keep: the worst, and the newest."""
    if len(examined) <= TRACES_PER_USER:
        return examined
    ranked = sorted(examined, key=lambda one: one.found[0].saving if one.found else -1)
    kept = {one.trace for one in ranked[-TRACES_PER_USER // 2 :] + examined[-TRACES_PER_USER // 2 :]}
    return [one for one in examined if one.trace in kept]


def _pack(examined: Iterable[Examined]) -> list[PackedTrace]:
    return [PackedTrace.of(report(one.trace, one.found), one.run) for one in examined]
