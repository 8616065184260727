"""What an action did and which code it ran, so that a later one can show that a fault is gone."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from tabmate.analysis.formats.page_report import Action, Frame, Request
from tabmate.analysis.masking.text import shape_of_url
from tabmate.analysis.page import names
from tabmate.analysis.page.timeline import address_of, paint_ms
from tabmate.analysis.report import ActionSummary, TraceSummary
from tabmate.analysis.spans import digest, without_origin
from tabmate.analysis.work import PageWork, Step, Version, Work
from tabmate_probe.masking.addresses import without_query

FILES = "(page)"  # the key of a page's scripts and styles in `Work.versions`, beside the server's services
INLINE = "inline"  # the script that stands for all that are in the page's HTML


def work_of(
    action: Action,
    shown: ActionSummary,
    route: str,
    sources: Mapping[str, tuple[str, ...]],
    served: Iterable[TraceSummary],
) -> Work:
    versions = {service: version for trace in served for service, version in trace.work.versions.items()}
    calls = Counter(map(_signature, action.requests))
    page = PageWork(
        kind=action.kind,
        is_whole=not action.is_cut_short,
        sees=tuple(action.sees),
        has_failed=any(map(_has_failed, action.requests)),
        freeze_ms=max((freeze.duration for freeze in action.freezes), default=0),
        paint_ms=paint_ms(action.paint) if action.paint else 0,
        shift=action.shift.score if action.shift else 0,
        loaded=tuple(sorted({path_key(path) for path in (*action.loaded, *action.scripts)})),
        sources=dict(sources),
    )
    act = digest(f"{route}\n{shown.kind}\n{re.sub(r'[0-9]+', '0', shown.label)}")
    return Work(
        versions=versions | {FILES: _version(action.scripts)},
        input=f"{act} {digest(f'{shown.page} {shown.label}')}",
        steps=tuple(Step(signature=signature, targets=(), count=count) for signature, count in calls.items()),
        page=page,
    )


def act_in(input: str) -> str:
    """The part of an action's input that is the same for the same control on any page of one route."""
    return input.partition(" ")[0]


def call_shape(method: str, masked: str) -> str:
    return f"{method} {shape_of_url(masked)}"


def path_key(address: str) -> str:
    return digest(without_origin(without_query(address)))[:8]


def scripts_of(frames: Iterable[Frame]) -> list[str]:
    """Their scripts, by the names that `Work.versions` knows them by."""
    return [_name(frame.script or frame.file) for frame in frames]


def worst_status(action: Action) -> int:
    """The highest among its requests to the app, or 0."""
    return max((one.status for one in names.without_own_origin(action).requests if _is_the_apps(one)), default=0)


def _is_the_apps(request: Request) -> bool:
    return bool(request.served) or not names.is_foreign(request.address)


def _has_failed(request: Request) -> bool:
    return request.status >= 400 or (request.outcome == "failed" and _is_the_apps(request))


def _signature(request: Request) -> str:
    shape = call_shape(request.method, without_origin(address_of(request)))
    return digest(f"{shape} {sorted(names.parameters(request.address))}")


def _name(path: str) -> str:
    return path if path == INLINE else digest(names.without_hash(path))


def _version(scripts: Mapping[str, str]) -> Version:
    """Chunks that only their hashes tell apart are left out, since they cannot be paired with another build's."""
    namesakes = Counter(map(_name, scripts))
    return Version.of_files({_name(path): text for path, text in scripts.items() if namesakes[_name(path)] == 1})
