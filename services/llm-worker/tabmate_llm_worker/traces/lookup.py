"""Which traces a question is about: the one that was selected, or else the page and the calls that it made."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from redis.asyncio import Redis

from tabmate.errors import NotFound
from tabmate.jobs.questions import Question
from tabmate.problems.problem import Problem
from tabmate.stores.keys import Keys
from tabmate.stores.problems import ProblemStore
from tabmate.stores.scopes import Viewer
from tabmate.stores.sessions import Sessions
from tabmate.stores.sessions.notices import Notices
from tabmate.stores.sightings import Sighting, Sightings
from tabmate.stores.traces.entries import ListedTrace, StoredTrace, TraceEntry
from tabmate.stores.traces.store import TraceStore

NO_TRACES = (
    "There is no trace yet. Load a page of your app, then ask again. "
    "If none comes, start the app with `tabmate trace`, or point its OpenTelemetry exporter at Tabmate's `/v1/traces`."
)
FROM_ELSEWHERE = "*This chat has no trace, so this is the newest from elsewhere.*"
_CALLS_SHOWN = 4
_REDIRECT = timedelta(seconds=1)

_MainAndCalls = tuple[list[ListedTrace], list[ListedTrace]]  # at most one, and all its calls, newest first


@dataclass(frozen=True)
class Subject:
    """What "this page", "that" and "the last trace" stand for."""

    address: str = ""
    traces: Sequence[StoredTrace] = ()
    """The main one, then the page's calls."""
    problem: Problem | None = None
    has_more: bool = False
    """Whether the `traces` tool has anything to show."""
    repeated: Sequence[Sequence[TraceEntry]] = ()
    """All runs of each request that the page made more than once. The request that took longest in all is first."""


def viewer_of(question: Question) -> Viewer | None:
    """None for an API key that may only chat, and so reaches nothing beyond its session."""
    return Viewer(question.user, question.asker.is_maintainer) if question.asker.sees_problems else None


class TraceLookup:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self.traces = TraceStore(redis, keys)
        self.problems = ProblemStore(redis, keys)
        self.notices = Notices(redis, keys)
        self._sessions = Sessions(redis, keys)
        self._sightings = Sightings(redis, keys)

    async def subject(self, question: Question) -> Subject:
        viewer = viewer_of(question)
        # Most questions have nothing to do with traces, and pay for one command.
        if not await self.traces.knows_of(viewer or Viewer(question.user), question.session):
            return Subject()
        page = await self._sightings.latest_page(question.session) if question.session else None
        problem = await self._selected_problem(question)
        main, calls = await self._main_and_calls(question, problem)
        listed = [*main, *_worth_showing(calls)]
        address = "" if question.trace or problem else _address(listed, page)
        has_more = bool(listed) or (viewer is not None and await self.traces.knows_of(viewer, None))
        return Subject(address, await self.traces.load(listed), problem, has_more, _repeated(calls))

    async def current(self, question: Question) -> list[ListedTrace]:
        """The main trace, then the page's calls. Empty if nothing is selected and the session has no trace."""
        main, calls = await self._main_and_calls(question, await self._selected_problem(question))
        return [*main, *_worth_showing(calls)]

    async def _main_and_calls(self, question: Question, problem: Problem | None) -> _MainAndCalls:
        selected = await self._selected_trace(question, problem)
        if selected:
            return [selected], []
        if not question.session:
            return [], []
        traces = await self.traces.of_session(question.user, question.session)
        return _page_and_calls(traces, await self._sightings.latest_page(question.session))

    async def reachable(self, question: Question) -> list[ListedTrace]:
        """The session's traces, newest first, and then all the others that the user may see."""
        viewer = viewer_of(question)
        own = await self.traces.of_session(question.user, question.session) if question.session else []
        own_ids = {trace.entry.id for trace in own}
        visible = await self.traces.visible(viewer) if viewer else []
        return [*own, *(trace for trace in visible if trace.entry.id not in own_ids)]

    async def base_url(self, question: Question) -> str:
        session = await self._sessions.find(question.session) if question.session else None
        return session.base_url if session else question.base_url

    async def _selected_problem(self, question: Question) -> Problem | None:
        viewer = viewer_of(question)
        return await self.problems.get(viewer, question.problem) if viewer and question.problem else None

    async def _selected_trace(self, question: Question, problem: Problem | None) -> ListedTrace | None:
        viewer = viewer_of(question)
        if question.trace:
            traces = await self.reachable(question)
            selected = next((one for one in traces if question.trace in (one.entry.id, one.entry.trace_id)), None)
            if not selected:
                raise NotFound("The selected trace has expired, or was deleted.")
            return selected
        if viewer and problem:
            examples = await self.traces.examples_of(problem, viewer)
            return next(iter(examples), None)
        return None


def _page_and_calls(traces: Sequence[ListedTrace], page_sighting: Sighting | None) -> _MainAndCalls:
    """`traces` are a session's, newest first. Unless its tab says what each was for, it is the newest alone."""
    # The script's own traces, images and redirects are what the user means only if they have a finding.
    traces = [trace for trace in traces if trace.role in ("page", "call", "") or trace.entry.kinds]
    pages = [trace for trace in traces if trace.role == "page"]
    calls = [trace for trace in traces if trace.role not in ("page", "")]
    # So it is with a request that no tab made, such as a health check.
    if not (pages or calls) or (not traces[0].role and (traces[0].entry.kinds or traces[0].entry.origin == "upload")):
        return list(traces[:1]), []
    page = max(pages, key=lambda trace: trace.entry.started_at, default=None)
    if page_sighting and not (page and page_sighting.may_be_of(page.entry.path)):
        # The page itself is not traced, as when it is a static file, or its trace is still on its way.
        its_calls = [call for call in calls if call.position >= page_sighting.at * 10**6]
        if its_calls:
            return [], its_calls
    if not page:
        return [], calls
    return [page], [call for call in calls if _is_since(call, page)]


def _is_since(trace: ListedTrace, page: ListedTrace) -> bool:
    """A load begins before its page's request, and a form's POST ends just before the page that it redirects to."""
    if trace.role == "call":
        return trace.entry.started_at >= page.entry.started_at
    ended = trace.entry.started_at + timedelta(milliseconds=trace.entry.request_ms)
    return ended + _REDIRECT >= page.entry.started_at


def _worth_showing(calls: Sequence[ListedTrace]) -> list[ListedTrace]:
    """The latest run of each request, and the latest that showed each problem. Findings come first, then the slow."""
    latest = {key: call for call in reversed(calls) for key in (call.entry.route_key, *call.entry.problems)}
    distinct = {call.record: call for call in latest.values()}
    return sorted(distinct.values(), key=lambda call: (not call.entry.kinds, -call.entry.request_ms))[:_CALLS_SHOWN]


def _repeated(calls: Sequence[ListedTrace]) -> list[list[TraceEntry]]:
    by_route: dict[str, list[TraceEntry]] = {}
    for call in calls:
        by_route.setdefault(call.entry.route_key, []).append(call.entry)
    repeated = [runs for runs in by_route.values() if len(runs) > 1]
    return sorted(repeated, key=lambda runs: -sum(run.request_ms for run in runs))[:_CALLS_SHOWN]


def _address(traces: Sequence[ListedTrace], sighting: Sighting | None) -> str:
    """A sighting has the origin and the folder. The page's trace has the whole path, and may have the origin."""
    page = traces[0].entry if traces and traces[0].role == "page" else None
    if not sighting:
        return page.address if page else ""
    if page and sighting.may_be_of(page.path):
        return sighting.origin + page.path
    return f"{sighting.origin}/{sighting.folder}".rstrip("/") + "/…"
