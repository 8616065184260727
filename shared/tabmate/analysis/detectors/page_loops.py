"""A page that makes a request for each of its items, and the line of its script that does it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product, takewhile
from operator import attrgetter, eq
from statistics import median

from tabmate.analysis.detectors.evidence import grouped
from tabmate.analysis.formats.page_report import Action, Frame, Request
from tabmate.analysis.page import names
from tabmate.analysis.page.case import PageCase, PageFault
from tabmate.analysis.page.timeline import address_of, nanoseconds, stack_of
from tabmate.analysis.page.work import call_shape, scripts_of
from tabmate.analysis.report import Loop
from tabmate.analysis.spans import MILLISECOND, without_origin
from tabmate.analysis.timeline.stretches import length, union
from tabmate.analysis.wording import counted, duration
from tabmate_probe.masking.addresses import without_query

# Files, translations, map tiles and the parts of a video or an upload are asked for one by one by design. So are notes
# of usage.
_ONE_BY_ONE = re.compile(
    r"\.(?:[cm]?js|css|map|wasm|png|jpe?g|gif|svg|webp|avif|woff2?|ttf|pbf|mvt|ts|m4[sa]|mp[34]|webm|bin|glb|gz)\Z"
    r"|/(?:locales?|i18n|l10n|langs?|translations?|assets|static|_next|_nuxt)/.*\.\w+\Z|(?:page-data|_payload)\.json\Z"
    r"|(?:/\d+){3}(?:@\w+)?(?:\.\w+)?\Z"
    r"|(?:\b|_)(?:tiles?|chunks?|segments?|analytics|telemetry|beacon|collect|socket\.io|sockjs)(?:\b|_)",
    re.IGNORECASE,
)
_SENT_ONE_BY_ONE = re.compile(
    r"/(?:logs?|events?|track(?:ing)?|metrics|envelope|traces|(?:part|block)s?/\d+)/?\Z|upload"
)
# Parameters that say how far a page has got through one thing, and those that only defeat a cache.
_POSITION = re.compile(
    r"page\w*|offset|skip|start|from|\w*cursor|after|before|since\w*|next\w*|part\w*|\w*chunk\w*|range|seq|bbox|_rsc",
    re.IGNORECASE,
)
_NOISE = {"_", "t", "ts", "time", "timestamp", "rand", "random", "nocache", "cb"}
_API_ROOT = re.compile(r"(?://[^/]*|/api|/rest|/v\d+| )\Z")
# The usual pause that makes requests a poll, or the user's scrolling. With ids in their paths it must be longer.
_PAUSE_OF_A_POLL_MS, _PAUSE_THAT_IS_NO_WORK_MS = 90, 450
_HELPER = re.compile(
    r"[_$]*(?:(?:do|make|send|call|auth\w*|api|http|json|safe)_?)?"
    r"(?:fetch\w?r?|request|ajax|xhr|api|http|get|post|put|patch|del|delete|send|call|client)"
    r"_?(?:json|api|url|request|wrapper|with\w+)?",
    re.IGNORECASE,
)
_HELPER_FILE = re.compile(
    r"(?:\A|[/._-])(?:api|http|fetch(?:er)?|request|ajax|agent|(?:api|http)_?client)\.\w+\Z", re.IGNORECASE
)
_ADVICE = "Ask for all the items in one request, or have the request for the list bring what each item needs."


@dataclass(frozen=True)
class _Series:
    """Requests of one shape from one place, by start."""

    shape: str
    requests: list[Request]
    frames: list[Frame]  # the app's own, from the one that makes the loop outwards
    helpers: list[Frame]  # those within it

    @property
    def start(self) -> float:
        return self.requests[0].start

    @property
    def end(self) -> float:
        return max(request.start + request.duration for request in self.requests)


def n_plus_one(case: PageCase) -> Iterator[PageFault]:
    """Like requests from one place, each for another item.

    GET /api/books          ███
    GET /api/authors/{id}      █ █ █ █ █ █
    """
    loops: list[list[_Series]] = []
    for series in sorted(_series(case), key=attrgetter("start")):
        same = next((loop for loop in loops if _is_one_loop(loop[0], series)), None)
        if same:
            same.append(series)
        else:
            loops.append([series])
    for loop in loops:
        yield _fault(loop, case)


def _series(case: PageCase) -> Iterator[_Series]:
    action = case.action
    requests = sorted(filter(_could_be_batched, action.requests), key=attrgetter("start"))
    for shape, alike in _by_shape(requests, case).items():
        if len(alike) < case.limits.n_plus_one_count:
            continue
        shared = _shared_lines(action, alike)
        for from_one_place in _by_place(alike, action, shared):
            stack = _common_stack(from_one_place, action)
            frames = names.own_frames(stack)
            is_a_widgets = stack and all(names.is_foreign(frame.file) for frame in stack)
            if not is_a_widgets and _is_a_loop(from_one_place, case):
                at = _loop_frame(frames, shared, is_serial=not _is_concurrent(from_one_place))
                yield _Series(shape, from_one_place, frames[at:], frames[:at])


def _could_be_batched(request: Request) -> bool:
    if request.kind != "call" or request.is_prefetch or request.outcome in ("cancelled", "failed"):
        return False
    path = without_origin(without_query(request.address))
    is_by_design = _ONE_BY_ONE.search(path) or (request.method != "GET" and _SENT_ONE_BY_ONE.search(path))
    return request.status < 500 and request.status not in (206, 429) and not is_by_design


def _by_shape(requests: list[Request], case: PageCase) -> dict[str, list[Request]]:
    """With no route to go by, an id may look like a word, as in `/users/ann`. Its siblings show that it is one."""
    shapes = {id(request): call_shape(request.method, address_of(request)) for request in requests}
    unrouted = [request for request in requests if not _has_route(request)]
    for from_end in (1, 2):
        general = {id(one): _with_id(shapes[id(one)], from_end) for one in unrouted}
        for shape in set(general.values()):
            alike = [one for one in unrouted if general[id(one)] == shape]
            are_many = len({shapes[id(one)] for one in alike}) >= case.limits.long_loop_count
            stacks = {one.stack for one in alike if shapes[id(one)] == shape} - {None}
            shapes |= {id(one): shape for one in alike if are_many or one.stack in stacks}
    return grouped(requests, lambda request: shapes[id(request)])


def _with_id(shape: str, from_end: int) -> str:
    """What lies directly under an API's root is its different resources, and no id."""
    folder, *rest = shape.removesuffix("/").rsplit("/", from_end)
    if len(rest) < from_end or _API_ROOT.search(folder) or folder.endswith((":", "/")):
        return shape
    return "/".join([folder, "{id}", *rest[1:]]) + "/" * shape.endswith("/")


def _has_route(request: Request) -> bool:
    return bool(request.served and names.declared_route(request.served.route))


def _shared_lines(action: Action, alike: list[Request]) -> set[tuple[str, int]]:
    """The innermost lines that other kinds of request come through as well, which are a helper's."""

    def stacks(requests: Iterable[Request]) -> set[tuple[tuple[str, int], ...]]:
        distinct = {request.stack: request for request in requests}.values()
        return {tuple(map(_line, names.own_frames(stack_of(request, action)))) for request in distinct}

    own = set(map(id, alike))
    pairs = product(stacks(alike), stacks(request for request in action.requests if id(request) not in own))
    return {line for pair in pairs for line, _ in takewhile(lambda two: eq(*two), zip(*pair, strict=False))}


def _by_place(requests: list[Request], action: Action, shared: set[tuple[str, int]]) -> list[list[Request]]:
    def place(request: Request) -> tuple[str, int] | None:
        frames = names.own_frames(stack_of(request, action))
        return _line(frames[_first_past_helpers(frames, shared)]) if frames else None

    places = grouped(requests, place)
    # Those without a stack are taken to be more of the same.
    return [requests] if len(places.keys() - {None}) <= 1 else list(places.values())


def _common_stack(requests: list[Request], action: Action) -> list[Frame]:
    """The most usual one. A loop's first request comes before any `await`, and so has other callers."""
    stacks = Counter(request.stack for request in requests if stack_of(request, action))
    usual = max(stacks, key=stacks.__getitem__, default=None)
    return [] if usual is None else action.stacks[usual]


def _loop_frame(frames: list[Frame], shared: set[tuple[str, int]], *, is_serial: bool) -> int:
    """Its place in the stack: the callback of a `map`, the function that an `await` resumed, or the helper's caller."""
    running = list(enumerate(takewhile(lambda frame: not frame.is_awaiting, frames)))
    known = running[-1:] if is_serial else [(at, frame) for at, frame in running if frame.is_iterated]
    return next((at for at, frame in known if not _is_a_helper(frame, shared)), _first_past_helpers(frames, shared))


def _first_past_helpers(frames: list[Frame], shared: set[tuple[str, int]]) -> int:
    """A file such as `api.js` is taken to hold only helpers."""
    are_helpers = [_is_a_helper(one, shared) or bool(_HELPER_FILE.search(one.file)) for one in frames]
    return are_helpers.index(False) if False in are_helpers else max(len(frames) - 1, 0)


def _is_a_helper(frame: Frame, shared: set[tuple[str, int]]) -> bool:
    return _line(frame) in shared or bool(_HELPER.fullmatch(frame.function))


def _line(frame: Frame) -> tuple[str, int]:
    return frame.file, frame.line


def _is_a_loop(requests: list[Request], case: PageCase) -> bool:
    limits = case.limits
    # A poll or a retry asks for the same again, and typeahead asks once for each key. GraphQL has one address for all.
    turns = grouped(requests, attrgetter("turn")).values()
    alike = (same for turn in turns for same in grouped(turn, attrgetter("operation")).values())
    items = max(len({request.values or request.address for request in same}) for same in alike)
    if items < limits.n_plus_one_count:
        return False
    has_one_path = len({without_query(request.address) for request in requests}) == 1
    if has_one_path and (case.action.kind == "type" or _goes_through_one_thing(requests)):
        return False
    pauses = [later.start - earlier.start - earlier.duration for earlier, later in pairwise(requests)]
    if median(pauses) >= (_PAUSE_OF_A_POLL_MS if has_one_path else _PAUSE_THAT_IS_NO_WORK_MS):
        return False
    return items >= limits.long_loop_count or (not _is_concurrent(requests) and _busy(requests) >= limits.n_plus_one_ms)


def _goes_through_one_thing(requests: list[Request]) -> bool:
    """Whether requests to this one path are its pages, its chunks, or a wait for its news."""
    parameters = {name for one in requests[1:] for name in names.parameters(one.address) - {*one.unchanged.split(",")}}
    if any(map(_POSITION.fullmatch, parameters)):
        return True
    return requests[0].method != "POST" and parameters <= _NOISE


def _busy(requests: list[Request]) -> float:
    stretches = ((nanoseconds(one.start), nanoseconds(one.start + one.duration)) for one in requests)
    return length(union(stretches)) / MILLISECOND


def _is_concurrent(requests: list[Request]) -> bool:
    return sum(request.duration for request in requests) > _busy(requests) * 1.25 + 1


def _is_one_loop(first: _Series, later: _Series) -> bool:
    """Whether they run at the same time, and the function that makes one is behind the other too."""
    own, others = ([names.lasting_place(frame) for frame in one.frames] or [""] for one in (first, later))
    return later.start < first.end and (own[0] in others or others[0] in own)


def _fault(loop: list[_Series], case: PageCase) -> PageFault:
    first = loop[0]
    requests = [request for series in loop for request in series.requests]
    rows, frame = len(first.requests), next(iter(first.frames), None)
    extent = max(series.end for series in loop) - first.start
    is_concurrent = _is_concurrent(first.requests)
    how = "at once" if is_concurrent else "one after another"
    sentences = [f"The page made {counted(len(requests), 'request')} {how}, in {duration(extent)}."]
    if len(loop) > 1:
        sentences.append(f"For each of {rows} items it also asks for {', '.join(one.shape for one in loop[1:3])}.")
    if first.helpers:
        sentences.append(f"They go through {names.code_of(first.helpers[-1], case.action)}.")
    # Nothing in a stack tells a plain `for` from a function that it calls.
    if is_concurrent and first.frames[1:] and not (first.frames[0].is_iterated or first.frames[1].is_awaiting):
        sentences.append(
            f"If the loop is not here, it is in the caller, {names.code_of(first.frames[1], case.action)}."
        )
    method, _, address = first.shape.partition(" ")
    return PageFault(
        kind="n_plus_one",
        subject=first.shape,
        cause=f"{method} {without_origin(address)}",
        parts=requests,
        total_ms=sum(request.duration for request in requests),
        saving_ms=extent * (1 - 1 / rows),
        detail=" ".join(sentences),
        advice=_ADVICE,
        frame=frame,
        sources=scripts_of([*first.helpers, *first.frames]),
        gate="always" if rows >= case.limits.long_loop_count else "timed",
        loop=Loop(
            rows=rows, calls_per_row=round(len(requests) / rows, 1), statements=sorted(one.shape for one in loop)
        ),
        change=_change(method, address),
    )


def _change(method: str, address: str) -> str:
    """The server may have no such route yet, so it is only an example."""
    collection, parameter, rest = address.partition("/{id}")
    if method != "GET":
        return "Send all the items in one request, after the loop"
    example = f", such as GET {collection}?ids=1,2,3" if parameter and not rest.strip("/") else ""
    return f"Make one request for all the items, before the loop{example}"
