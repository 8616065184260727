"""What a user sees of a slow page: it freezes, it appears late, or it jumps."""

from collections.abc import Iterator
from operator import attrgetter

from tabmate.analysis.activity.roles import without_ids
from tabmate.analysis.detectors.evidence import grouped
from tabmate.analysis.formats.page_report import Frame, Freeze, Paint, Request, Spent
from tabmate.analysis.masking.text import shape_of_url
from tabmate.analysis.page import names
from tabmate.analysis.page.case import PageCase, PageFault
from tabmate.analysis.page.timeline import nanoseconds, paint_ms
from tabmate.analysis.page.work import scripts_of
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.stretches import clipped, length, union
from tabmate.analysis.wording import duration
from tabmate_probe.masking.addresses import mask_url

_SHARE_OF_THE_SLOW_FUNCTION = 1 / 3  # with less, the time is spread and no one function is to blame
_SENDING_A_REQUEST_MS = 30  # on a slow machine. More is the app's own work on each item
_FORCED_LAYOUT = (
    "The script reads sizes or positions between its changes to the page, and each read forces a layout. Read them "
    "all first, and then write."
)
_FOUND_LATE = (
    "The browser learnt of the image late. Put it in the page's HTML or preload it, and do not load it lazily."
)
_LOADS_SLOWLY = "The image took long to arrive. Make it smaller, or serve it faster or from a cache."


def slow_script(case: PageCase) -> Iterator[PageFault]:
    """Scripts that held the page's thread, by the function that the time went to."""
    freezes = [freeze for freeze in case.action.freezes if _is_too_long(freeze, case) and not _is_a_loops(freeze, case)]
    for alike in grouped(freezes, lambda one: (frame := _blamed(one)) and names.lasting_place(frame)).values():
        worst = max(alike, key=attrgetter("duration"))
        frame, total = _blamed(worst), sum(freeze.duration for freeze in alike)
        site = frame and names.site_of(frame, case.action)
        is_layout = worst.layout * 2 >= worst.duration
        times = f", the longest of {len(alike)} freezes" if len(alike) > 1 else ""
        yield PageFault(
            kind="slow_script",
            subject=(site and (site.function or site.file)) or "A script",
            cause="" if frame and _is_told_apart(frame) else f"{case.route} {case.action.kind}",
            parts=alike,
            total_ms=total,
            saving_ms=worst.duration,
            detail=f"The page froze for {duration(worst.duration)}{times}. {_where_it_went(worst)}"
            + (f" Layouts that it forced took {duration(worst.layout)}." if is_layout else ""),
            advice=_FORCED_LAYOUT if is_layout else "",
            frame=frame,
            sources=scripts_of(names.own_frames([one for one in (frame, worst.entered) if one])),
        )


def _is_too_long(freeze: Freeze, case: PageCase) -> bool:
    """The less it says of a cause, the longer it must be."""
    limits, frame, slowest = case.limits, _blamed(freeze), _slowest(freeze)
    own_ms = slowest.duration if slowest else freeze.duration if frame and not freeze.sampled else 0
    if case.action.kind not in ("load", "background"):
        return own_ms >= limits.slow_script_ms or freeze.duration >= limits.long_freeze_ms
    if not frame and freeze.entered and names.is_foreign(freeze.entered.file):  # an advert, or a widget
        return False
    is_named = frame and names.lasting_function(frame)  # and so no script's top level
    return bool(is_named and own_ms >= limits.slow_script_ms) or freeze.duration >= limits.slow_start_ms


def _is_a_loops(freeze: Freeze, case: PageCase) -> bool:
    """Whether most of it went to sending the requests of a loop that has been found."""
    requests = (part for fault in case.earlier for part in fault.parts if isinstance(part, Request))
    starts = [one.start for one in requests if freeze.start <= one.start <= freeze.start + freeze.duration]
    sending = max(starts) - min(starts) if starts else 0
    return freeze.duration / 2 <= sending <= len(starts) * _SENDING_A_REQUEST_MS


def _is_told_apart(frame: Frame) -> bool:
    """Whether its place is enough for an id. Any number of pages have an inline script without a name."""
    return not frame.is_inline or bool(names.lasting_function(frame) or frame.text)


def _slowest(freeze: Freeze) -> Spent | None:
    own = [spent for spent in freeze.sampled if names.own_frames([spent.frame])]
    slowest = max(own, key=attrgetter("duration"), default=None)
    return slowest if slowest and slowest.duration >= freeze.duration * _SHARE_OF_THE_SLOW_FUNCTION else None


def _blamed(freeze: Freeze) -> Frame | None:
    if slowest := _slowest(freeze):
        return slowest.frame
    return next(iter(names.own_frames([freeze.entered] if freeze.entered else [])), None)


def _where_it_went(freeze: Freeze) -> str:
    if slowest := _slowest(freeze):
        return f"About {duration(min(slowest.duration, freeze.duration))} of that went to this function."
    if not _blamed(freeze):
        return "No function of the app's own is known to have taken that time."
    if freeze.sampled:
        return "This is the function that was entered. No single function of the app's was seen to take a third of it."
    return "This is the function that was entered. It was not sampled, so the slow one may be one that it calls."


def slow_paint(case: PageCase) -> Iterator[PageFault]:
    """A largest paint that would be late even if the server and the page's scripts took no time."""
    paint = case.action.paint
    if not paint:
        return
    total = paint_ms(paint)
    own = total - _waited_for_others(paint, case)
    if own < case.limits.slow_paint_ms:
        return
    phases = [
        (paint.load_delay, "passed before its image was asked for", _FOUND_LATE),
        (paint.load, "went to loading its image", _LOADS_SLOWLY),
        (paint.render_delay, f"passed after {'its image' if paint.address else 'the page'} had arrived", ""),
    ]
    longest, words, advice = max(phases)
    yield PageFault(
        kind="slow_paint",
        subject=mask_url(paint.address) if paint.address else names.label(paint.element),
        cause=_cause_of(paint, longest, case),
        parts=[paint],
        total_ms=total,
        saving_ms=min(longest, own),
        detail=f"The page's largest element appeared after {duration(total)}. Of that, {duration(longest)} {words}.",
        advice=advice,
    )


def _cause_of(paint: Paint, longest: float, case: PageCase) -> str:
    """An image may be in many pages, and so are the styles and scripts that text waits for while a page loads."""
    if paint.address:
        return shape_of_url(mask_url(names.without_hash(paint.address))) if longest == paint.load else case.route
    has_asked = any(one.kind == "call" and one.start < paint_ms(paint) for one in case.action.requests)
    return "" if case.action.kind == "load" and not has_asked else case.route


def _waited_for_others(paint: Paint, case: PageCase) -> float:
    """The time before the paint that a slow server, Vite, a slow script or a loop of requests accounts for."""
    least = case.limits.bottleneck_ms
    calls = [one for one in case.action.requests if one.kind == "call" and one.outcome != "pending"]
    # A request that outlasted the paint did not hold it up.
    slow = [one for one in calls if one.duration >= least and one.start + one.duration <= paint_ms(paint)]
    found = [part for fault in case.earlier for part in fault.parts if isinstance(part, Request | Freeze)]
    parts: list[Request | Freeze] = [*slow, *found]
    stretches = [(nanoseconds(one.start), nanoseconds(one.start + one.duration)) for one in parts]
    stretches.append((0, nanoseconds(paint.unbundled)))
    if paint.first_byte >= least:
        stretches.append((0, nanoseconds(paint.first_byte)))
    return length(clipped(union(stretches), 0, nanoseconds(paint_ms(paint)))) / MILLISECOND


def layout_shift(case: PageCase) -> Iterator[PageFault]:
    shift, limit = case.action.shift, case.limits.layout_shift_score
    if shift and shift.score > limit:
        element = names.label(shift.element)
        yield PageFault(
            kind="layout_shift",
            subject=element or "The page",
            cause=without_ids(element) if "#" in element else case.route,  # a base template's is in many pages
            parts=[shift],
            detail=f"The page's content jumped, with a score of {shift.score:.2f} where {limit:g} is good. This "
            "element moved most, and is seldom the cause.",
        )
