"""Each kind of finding, declared once. To add one, write its detector and give it an entry in `KINDS`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

Gate = Literal[
    "always",  # it is counted or recorded, so any machine shows it, and it fails `tabmate check`
    "timed",  # a faster machine might not show it, so it fails the check only when asked to
    "never",  # the app does it on purpose
]
Proof = Literal[
    "rows",  # a request got the data of enough rows some other way, whatever its input
    "input",  # a request is free of it that had the same input, or that ran after its own function had changed
    "count",  # as `input`, and that request made the call less often
    "time",  # as `input`, and that request was faster too, since one can slip under a threshold unchanged
    "plan",  # as `time`, and its query or plan shows that this was not because a table had shrunk
]

Milliseconds = Annotated[float, Field(ge=0, le=86_400_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Score = Annotated[float, Field(gt=0)]
Ratio = Annotated[float, Field(gt=1)]
Count = Annotated[int, Field(ge=2)]
Runs = Annotated[int, Field(ge=1)]
Bytes = Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Threshold:
    """A figure that an agent folder may set. A detector reads it from `Case.limits`, by its name."""

    name: str
    unit: object
    default: float
    reason: str


@dataclass(frozen=True, kw_only=True)
class Kind:
    title: str
    meaning: str  # for someone who has never heard of it
    advice: str  # unless the detector knows better
    detector: str = ""  # `module:function`, in `detectors/`
    page_detector: str = ""  # the same, for what the page script reports
    thresholds: tuple[Threshold, ...] = ()
    is_failure: bool = False  # even where the app handled it
    is_symptom: bool = False  # it names no cause, so it ranks last, and is left out where causes explain it
    has_line: bool = True  # a trace can say where in the code it is
    gate: Gate = "timed"  # unless the detector knows better: see `Finding.gate`
    proof: Proof = "input"  # what shows that it has been fixed


_NOTICEABLE = Threshold("noticeable_ms", Milliseconds, 100, "One span is most of every fast request.")
_LARGE_SHARE = Threshold("bottleneck_share", Share, 0.3, "With less, the request would still be slow without it.")
_BOTTLENECK = Threshold("bottleneck_ms", Milliseconds, 300, "What names no cause must be larger to be worth saying.")
_LOOP = (
    Threshold("n_plus_one_count", Count, 5, "Fewer like calls are often written out one by one."),
    Threshold("n_plus_one_ms", Milliseconds, 50, "A short loop matters only when it takes time."),
    Threshold("long_loop_count", Count, 12, "A local database hides what so many calls will cost in production."),
)

# Detectors run in this order. The more specific come first, since a later one sees what is already explained.
KINDS: Mapping[str, Kind] = {
    "retries": Kind(
        title="Retries",
        meaning="A call failed and was made again. The failed tries, and the pauses between them, held the request up.",
        advice="Find why the call fails. Until then limit the tries and their pauses, or move the call out of the "
        "request.",
        detector="retries:retries",
        thresholds=(_NOTICEABLE, _LARGE_SHARE, _BOTTLENECK),
    ),
    "error": Kind(
        title="Error",
        meaning="A request, a task or a page's script failed, or much time was lost on a failure that the app handled.",
        advice="Fix or handle the exception at this line. The waterfall has its stack.",
        detector="errors:errors",
        page_detector="page_failures:uncaught",
        thresholds=(_LARGE_SHARE, _BOTTLENECK),
        is_failure=True,
    ),
    "timeout": Kind(
        title="Timeout",
        meaning="The app waited for a query or another service until its time limit, and then gave up.",
        advice="Find why the other side is slow or does not answer, and give the request a fallback for when it is.",
        detector="errors:errors",
        thresholds=(_NOTICEABLE, _LARGE_SHARE),
        is_failure=True,
    ),
    "connection_churn": Kind(
        title="Too many new connections",
        meaning="The app opens a new connection for each call, and pays for the handshake every time.",
        advice="Keep connections open and reuse them: one pool or one client for the whole process, with keep-alive.",
        detector="connections:connection_churn",
        thresholds=_LOOP,
        proof="count",
    ),
    "n_plus_one": Kind(
        title="N+1",
        meaning="The code fetches a list with one query, and then makes one more query or call for each of its N rows. "
        "The page gets slower as the list grows, though one call could serve all the rows.",
        advice="Ask for all the items in one batched call.",
        detector="loops:n_plus_one",
        page_detector="page_loops:n_plus_one",
        thresholds=(
            *_LOOP,
            Threshold("n_plus_one_rows", Count, 2, "A query for each of two rows is one for each of a thousand."),
        ),
        gate="always",
        proof="rows",
    ),
    "queue_wait": Kind(
        title="Waiting in a queue",
        meaning="The request waited for a background task, and the task lay in a queue until a worker was free.",
        advice="The workers were busy or too few. Add workers, give this task a queue of its own, or answer the "
        "request without waiting for it.",
        detector="queues:queue_wait",
        thresholds=(_NOTICEABLE, _LARGE_SHARE),
    ),
    "pool_wait": Kind(
        title="Waiting for a connection",
        meaning="The app shares a pool of connections. All were in use, so the request waited for one to be returned.",
        advice="Every connection of the pool was in use. Look for what holds one long, such as a slow query, an open "
        "transaction or a connection that is never returned. Then consider a larger pool.",
        detector="connections:pool_wait",
        thresholds=(_NOTICEABLE, _LARGE_SHARE),
        proof="time",
    ),
    "duplicate_call": Kind(
        title="Duplicate call",
        meaning="One request made the very same read more than once, with no write between that could change it.",
        advice="Make the call once, and reuse its result for the rest of the request.",
        detector="repeats:duplicate_call",
        thresholds=(Threshold("duplicate_call_ms", Milliseconds, 10, "Quicker repeats are not worth a cache."),),
        proof="count",
    ),
    "slow_query": Kind(
        title="Slow query",
        meaning="One database query took long, often because it reads many rows for want of an index.",
        advice="Read its plan (EXPLAIN): look for a missing index, too many rows, or a wait for a lock.",
        detector="queries:slow_query",
        thresholds=(
            Threshold("slow_query_ms", Milliseconds, 1000, "A user feels a second, however long the request is."),
            Threshold("slow_query_share", Share, 0.3, "A quicker query matters when it is much of the request."),
            _NOTICEABLE,
        ),
        proof="plan",
    ),
    "serial_calls": Kind(
        title="Serial calls",
        meaning="Several reads ran one after another. Made at the same time, they would take as long as the slowest.",
        advice="Start them at the same time, unless one needs the result of another.",
        detector="repeats:serial_calls",
        thresholds=(
            Threshold("serial_calls_ms", Milliseconds, 100, "A smaller gain does not pay for concurrent code."),
            Threshold("serial_calls_share", Share, 0.1, "Nor does one that is lost in a long request."),
            _NOTICEABLE,
        ),
        proof="time",
    ),
    "redirect_chain": Kind(
        title="Redirect chain",
        meaning="The browser was sent from one address to the next, and each step cost a round trip.",
        advice="Link to the final address, or redirect there in one step.",
        detector="network:redirect_chain",
        thresholds=(Threshold("redirect_chain_count", Count, 2, "One redirect is often needed, as after a form."),),
        gate="always",
    ),
    "slow_response": Kind(
        title="Slow response",
        meaning="The browser waited long for one response: to connect, for the server, or for the download.",
        advice="Trace the server to see where the time goes.",
        detector="network:slow_response",
        thresholds=(Threshold("slow_response_ms", Milliseconds, 1000, "A user feels a second."),),
        proof="time",
    ),
    "bottleneck": Kind(
        title="Bottleneck",
        meaning="Much of the request went to one place, such as a function, a template or another service, and no "
        "more specific finding explains it.",
        advice="Do less at this line, cache its result, or move the work out of the request.",
        detector="bottlenecks:bottleneck",
        thresholds=(
            _LARGE_SHARE,
            _BOTTLENECK,
            Threshold("ordinary_time_ms", Milliseconds, 1200, "A page's first load, or a sign-in, may take this long."),
        ),
        proof="time",
    ),
    "large_payload": Kind(
        title="Large payload",
        meaning="One response is so large that it takes long to download and to read.",
        advice="Send less: page the data, split the bundle, or scale the image.",
        detector="network:large_payload",
        thresholds=(Threshold("large_payload_bytes", Bytes, 1_000_000, "That is about a second at 10 Mbit/s."),),
        gate="always",
    ),
    "uncompressed": Kind(
        title="Not compressed",
        meaning="Text was sent as it is. Compressed, it would be about a third of the size.",
        advice="Turn on gzip or Brotli for this type of content.",
        detector="network:uncompressed",
        thresholds=(Threshold("uncompressed_bytes", Bytes, 20_000, "Less arrives in about one round trip anyway."),),
        gate="always",
    ),
    "broken_resource": Kind(
        title="Broken resource",
        meaning="The page asked for an image, a script, a style sheet or a font, and did not get it.",
        advice="Correct the address, or add the file.",
        page_detector="page_failures:broken_resource",
        has_line=False,
        is_failure=True,
        gate="always",
    ),
    "slow_script": Kind(
        title="Slow script",
        meaning="A script kept the browser busy for so long that the page could neither paint nor answer the user.",
        advice="Do less in this function, or do it in pieces with `await scheduler.yield()` between them, or in a "
        "worker.",
        page_detector="page_speed:slow_script",
        thresholds=(
            Threshold("slow_script_ms", Milliseconds, 200, "Web Vitals call an answer within this time good (INP)."),
            Threshold(
                "long_freeze_ms", Milliseconds, 500, "And poor from this, whether or not one function is to blame."
            ),
            Threshold("slow_start_ms", Milliseconds, 1000, "Any large bundle takes a while to start."),
        ),
        proof="time",
    ),
    "slow_paint": Kind(
        title="Slow paint",
        meaning="The largest image or text of the page appeared late (Largest Contentful Paint), and neither the "
        "server nor a slow script explains it.",
        advice="Send this element in the page's HTML, and defer the scripts and styles that come before it.",
        page_detector="page_speed:slow_paint",
        has_line=False,
        thresholds=(Threshold("slow_paint_ms", Milliseconds, 2500, "Web Vitals call a paint up to this good (LCP)."),),
        proof="time",
    ),
    "layout_shift": Kind(
        title="Layout shift",
        meaning="What the user was looking at jumped, because something else came late or changed its size "
        "(Cumulative Layout Shift).",
        advice="Look at what appears late above it, and keep room for that: a width and height on an image, or a "
        "min-height on a container.",
        page_detector="page_speed:layout_shift",
        has_line=False,
        thresholds=(Threshold("layout_shift_score", Score, 0.1, "Web Vitals call a score up to this good (CLS)."),),
    ),
    "regression": Kind(
        title="Slower than before",
        meaning="The request took much longer than earlier requests to the same route did.",
        advice="Look at what changed in the spans that grew: the code, the amount of data, or the load.",
        detector="regressions:regression",
        thresholds=(
            Threshold("regression_ratio", Ratio, 2, "Requests to one route differ by less for no reason."),
            Threshold("regression_runs", Runs, 2, "One earlier request may have been a lucky one."),
            Threshold("regression_ms", Milliseconds, 300, "A fast request doubles at any hiccup of the machine."),
        ),
        is_symptom=True,
        proof="time",
    ),
}


def is_failure(kind: str, unhandled: bool) -> bool:
    """Whether something failed, and was not only slow: an error, a timeout, or whatever ended a request or a task."""
    return KINDS[kind].is_failure or unhandled


def rank(kind: str, unhandled: bool) -> tuple[bool, bool]:
    """Sorts failures first and symptoms last. Within a rank, sort by time."""
    return not is_failure(kind, unhandled), KINDS[kind].is_symptom


# All that the console's and the waterfall's scripts know of the kinds.
LABELS = {
    name: {"title": kind.title, "meaning": kind.meaning, "failure": kind.is_failure} for name, kind in KINDS.items()
}

if TYPE_CHECKING:
    FindingKind = str
else:
    FindingKind = Literal[tuple(KINDS)]
