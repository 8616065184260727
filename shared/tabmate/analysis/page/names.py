"""A page's addresses, labels and frames: masked to be shown, and without what a rebuild changes to be compared."""

import re
from urllib.parse import unquote

from tabmate.analysis.activity.names import route_of
from tabmate.analysis.call_sites import CallSite
from tabmate.analysis.formats.page_report import Action, Broken, Frame, Paint, Request, Step
from tabmate.analysis.report import ActionSummary, Code, UserStep
from tabmate.analysis.spans import Span, without_origin
from tabmate_probe.masking.addresses import is_catch_all, mask_span_name, mask_url, without_query
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.text import mask_name

_LONGEST_LABEL = 80
_HASH_ROUTE = re.compile(r"#!?(/[^?#]*)")
_EXTENSION = re.compile(r"(?:[\w-]+-extension|webkit-masked-url):")
# Webpack, Rails and Django write a hash in hex. Vite, Rollup and esbuild write eight characters of base 64 or 32.
_HASH = re.compile(
    r"(?:[.-]|(?<![^/]))(?=[a-f]*\d)[\da-f]{8,}(?=\.[\w.]+\Z)"
    r"|[.-](?=[\w-]{0,7}[A-Z])(?![A-Z]?[a-z]+(?:[A-Z][a-z]{2,})?\.)[\w-]{8}(?=\.\w+\Z)"
)
_ANY_HASH = re.compile(r"[.-][\w-]{8}(?=\.\w+\Z)")
_LONGEST_MINIFIED_NAME = 3


def without_own_origin(action: Action) -> Action:
    """The same action, in which only the addresses of other origins are whole, as those of its frames already are."""
    origin = action.page.removesuffix(without_origin(action.page))

    def shortened(part: Request | Broken | Paint) -> object:
        is_own = part.address.startswith(f"{origin}/")
        return part.model_copy(update={"address": part.address.removeprefix(origin)}) if is_own else part

    parts = {
        "page": without_origin(action.page),
        "requests": [shortened(request) for request in action.requests],
        "broken": [shortened(file) for file in action.broken],
        "paint": shortened(action.paint) if action.paint else None,
    }
    return action.model_copy(update=parts)


def is_foreign(address: str) -> bool:
    return "://" in address or address.startswith("//")


def is_an_extensions(address: str) -> bool:
    return bool(_EXTENSION.match(address))


def parameters(address: str) -> set[str]:
    """The names in its query."""
    return {pair.partition("=")[0] for pair in address.partition("?")[2].split("&") if pair}


def declared_route(header: str) -> str:
    """The pattern that a response's `Server-Timing` names, unless it matches anything."""
    route = mask_span_name(unquote(header))
    return "" if is_catch_all(route) else route


def page_address(address: str, route: str = "") -> str:
    """Its masked path, with the fragment if a router keeps the page there."""
    fragment = _HASH_ROUTE.search(address)
    return mask_url(without_origin(address), unquote(route)) + (f"#{mask_url(fragment[1])}" if fragment else "")


def page_route(action: Action) -> str:
    """Such as `/orders/{id}`: the server's pattern, or else the path without its ids."""
    declared = "" if _HASH_ROUTE.search(action.page) else declared_route(action.route)
    name = "/" + declared.lstrip("^/").removesuffix("$") if declared else page_address(action.page, action.route)
    return route_of(Span(attributes={"route": name} if declared else {}), name)


def label(text: str) -> str:
    """A control's label, or a selector. It may hold whatever the page shows."""
    return mask_message(text, limit=_LONGEST_LABEL)


def summary_of(action: Action) -> ActionSummary:
    page = page_address(action.page, action.route)

    def masked(step: Step) -> UserStep:
        if step.kind != "page":
            return UserStep(kind=step.kind, label=label(step.label))
        is_this_page = without_query(without_origin(step.label)) == without_query(action.page)
        return UserStep(kind="page", label=page_address(step.label, action.route if is_this_page else ""))

    return ActionSummary(kind=action.kind, label=label(action.label), page=page, steps=list(map(masked, action.steps)))


def name_of(action: ActionSummary, *, has_paint: bool) -> str:
    """Such as `Click "Save" on /orders/17`. A paint ends a load, even one that had seemed to be over."""
    if action.kind == "load" or (action.kind == "background" and has_paint):
        return f"Load {action.page}"
    if action.kind == "background":
        return f"Background work on {action.page}"
    return f"{UserStep(kind=action.kind, label=action.label)} on {action.page}"


def lasting_function(frame: Frame) -> str:
    """Its function's name, unless a minifier may have made that up."""
    name = frame.function
    return "" if (frame.is_built or frame.is_mapped) and len(name) <= _LONGEST_MINIFIED_NAME else name


def site_of(frame: Frame, action: Action) -> CallSite:
    file = without_query(frame.file)
    if frame.is_inline:  # named by its page, whose path may hold a secret
        file = mask_url(file, unquote(action.route))
    return CallSite(mask_name(file) or None, frame.line, mask_name(frame.function) or None)


def code_of(frame: Frame, action: Action) -> Code:
    return Code.model_validate(site_of(frame, action), from_attributes=True)


def without_hash(path: str) -> str:
    """`/assets/app-3f9a1c7e.js` is `/assets/app.js`, on any origin."""
    return _HASH.sub("", without_origin(without_query(path)))


def lasting_place(frame: Frame) -> str:
    """What tells its function from others after a rebuild, after an edit elsewhere, and on another machine."""
    file = re.split(r"[/\\]", without_query(frame.file))[-1]
    if frame.is_inline:  # a base template's script is in many pages
        file = ""
    elif frame.is_built and _ANY_HASH.search(file):  # a hash may happen to look like a word
        file = _ANY_HASH.sub("", file)
    return f"{without_hash(file)} {lasting_function(frame) or frame.text or ''}"


def about_the_line(frame: Frame | None) -> str:
    """A sentence, if the line is not one that the reader can open in an editor."""
    if frame and frame.is_inline:
        return " The line is that of the page's HTML as it was sent, and not of its template."
    if frame and frame.is_built:
        return " The line is that of the built file, since no source map was found."
    return ""


def own_frames(stack: list[Frame]) -> list[Frame]:
    return [frame for frame in stack if not frame.is_library and not is_an_extensions(frame.file)]
