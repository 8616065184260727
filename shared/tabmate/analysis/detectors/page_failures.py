"""What failed in a page: its scripts, and the files that it asked for."""

import re
from collections.abc import Iterator

from tabmate.analysis.activity.roles import without_ids
from tabmate.analysis.detectors.evidence import grouped
from tabmate.analysis.formats.page_report import Action, Broken, Request, Uncaught
from tabmate.analysis.masking.text import shape_of_url
from tabmate.analysis.page import names
from tabmate.analysis.page.case import PageCase, PageFault
from tabmate.analysis.page.timeline import address_of, raised_by
from tabmate.analysis.page.work import path_key, scripts_of
from tabmate.analysis.spans import describe, without_origin
from tabmate.analysis.wording import counted
from tabmate_probe.masking.addresses import mask_url, without_query

# All that a browser says of another origin's script, and a notice that it raises though nothing has failed.
_NO_FAULT = re.compile(r"(?:Uncaught )?(?:Script error\.?\Z|ResizeObserver loop)")
_CANCELLED = re.compile(r"(?:Abort|Cancell?ed)(?:Error)?")
_NO_RESPONSE = re.compile(r"Failed to fetch|NetworkError when|Load failed|Network Error|Request aborted")
# A promise's rejection may take several turns to reach the top. An XMLHttpRequest's handler runs at once.
_REJECTED_WITHIN_MS, _THROWN_WITHIN_MS = 1000, 250
_ABOUT_THE_CODE = ("TypeError", "ReferenceError")
_WORDS_THAT_TELL = 3  # of an app's own message, whose end is often a value
_FILES_OF_ONE_FOLDER = 4
_ELEMENTS = {"img": "image", "script": "script", "link": "style sheet", "video": "video", "audio": "sound"}


def uncaught(case: PageCase) -> Iterator[PageFault]:
    """An exception or a rejection that no code of the page's handled."""
    action = case.action
    errors = [error for error in action.errors if _is_the_apps(error) and not _only_follows(error, action)]
    for (cause, _), alike in grouped(errors, lambda error: _identity(error, action)).items():
        error = alike[0]
        raised, frames = raised_by(error, action), names.own_frames(error.stack)
        lead = "A promise was rejected, and nothing handled it" if error.is_rejection else "The page's script threw"
        times = f" ({counted(len(alike), 'time')})" if len(alike) > 1 else ""
        yield PageFault(
            kind="error",
            subject=raised.type or "Error",
            cause=cause,
            parts=alike,
            detail=f"{lead}{times}: {describe(raised).rstrip('. ') or 'no message was given'}."
            + ("" if frames else _without_a_line(error, action)),
            advice="" if frames else "Find the call that fails, and handle its failure. The waterfall has its stack.",
            frame=next(iter(frames), None),
            sources=scripts_of(frames),
            unhandled=True,
            gate="always",
        )


def _without_a_line(error: Uncaught, action: Action) -> str:
    failed = (one for one in action.requests if one.status >= 400 or one.outcome == "failed")
    request = next((one for one in failed if _has_just_ended(one, error)), None)
    said = " Its stack has no line of the app's own."
    if not request:
        return said
    return f"{said} Just before it, {request.method} {address_of(request)} got {request.status or 'no answer'}."


def _is_the_apps(error: Uncaught) -> bool:
    if _NO_FAULT.match(error.message) or _CANCELLED.fullmatch(error.type):
        return False
    # An extension that wraps `fetch` or a timer is in the stack of the app's errors too, though not at its top.
    if error.stack and names.is_an_extensions(error.stack[0].file):
        return False
    is_a_widgets = all(names.is_foreign(frame.file) for frame in error.stack) and not names.own_frames(error.stack)
    return not (error.stack and is_a_widgets)


def _only_follows(error: Uncaught, action: Action) -> bool:
    """Whether its cause is the server's failure, a script that did not load, or the user's leaving."""
    before = [request for request in action.requests if _has_just_ended(request, error)]
    if any(one.status >= 500 and (one.served or not names.is_foreign(one.address)) for one in before):
        return True
    if _NO_RESPONSE.search(error.message):
        return action.is_cut_short or any(request.outcome == "cancelled" for request in before)
    lost_scripts = (one for one in action.broken if one.element == "script" and one.start <= error.start)
    return error.type == "ReferenceError" and any(_is_broken(one, action) for one in lost_scripts)


def _has_just_ended(request: Request, error: Uncaught) -> bool:
    """A script has the status before the body has ended."""
    within = _REJECTED_WITHIN_MS if error.is_rejection else _THROWN_WITHIN_MS
    return request.start + request.duration / 2 <= error.start <= request.start + request.duration + within


def _identity(error: Uncaught, action: Action) -> tuple[str, str]:
    """Its type and its function. Where that has no name, the message must tell two apart."""
    raised, frame = raised_by(error, action), next(iter(names.own_frames(error.stack)), None)
    place = names.lasting_place(frame) if frame else ""
    if frame and (names.lasting_function(frame) or frame.text):
        return raised.type, place
    words = re.findall(r"[^\W\d]{3,}", without_ids(raised.message))  # a minifier's names are shorter
    return " ".join([raised.type, *(words if raised.type in _ABOUT_THE_CODE else words[:_WORDS_THAT_TELL])]), place


def broken_resource(case: PageCase) -> Iterator[PageFault]:
    """A file that did not load. Many in one folder, such as everyone's picture, are one fault."""
    broken = [one for one in case.action.broken if _is_broken(one, case.action)]
    for folder, files in grouped(broken, lambda one: _shape(one).rpartition("/")[0]).items():
        by_shape = grouped(files, _shape)
        for shape, alike in (by_shape if len(by_shape) < _FILES_OF_ONE_FOLDER else {f"{folder}/*": files}).items():
            first, addresses = alike[0], {one.address for one in alike}
            yield PageFault(
                kind="broken_resource",
                subject=mask_url(first.address) if len(addresses) == 1 else shape,
                cause=without_origin(shape),
                parts=alike,
                detail=f"{counted(len(addresses), _ELEMENTS.get(first.element, 'file'))} did not load{_why(first)}.",
                sources=sorted(map(path_key, addresses)),
                gate="timed" if names.is_foreign(first.address) else None,  # it depends on the network
            )


def _is_broken(file: Broken, action: Action) -> bool:
    path = without_query(file.address)
    is_a_file = path.startswith(("/", "http:", "https:")) and path != without_query(action.page)
    if file.is_handled or not is_a_file or path.endswith("/favicon.ico"):
        return False
    if names.is_foreign(path):  # with no status it may be a blocker's doing, or a machine that is offline
        return file.status >= 400
    # A 500 is the server's own error. With no answer at all the server was restarting, or the page was left.
    return file.status < 500 and bool(file.status or path in action.loaded)


def _shape(file: Broken) -> str:
    path = without_query(file.address)
    origin = path.removesuffix(without_origin(path))
    return shape_of_url(mask_url(origin + names.without_hash(path)))


def _why(file: Broken) -> str:
    if file.status >= 400:
        return f": HTTP {file.status}"
    return ". The server answered with something that the browser could not use, such as a page of HTML"
