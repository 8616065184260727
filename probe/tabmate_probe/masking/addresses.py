"""Addresses without their secrets. The route says which parts of a path are values, and otherwise their shape does.

/reset/<uid>/<token>/   /reset/MQ/set-me/          ->  /reset/***/***/
/orders/<int:id>        /orders/17                 ->  /orders/17
no route                /bot81:AAHq9Zk3xV/getMe    ->  /***/getMe
"""

import re
from functools import lru_cache

from tabmate_probe.masking.secrets import MASK, SECRET_WORDS
from tabmate_probe.masking.shapes import EMAIL, SMALL_NUMBER, is_opaque
from tabmate_probe.masking.text import MAX_NAME, mask_name, mask_text, plain

# How frameworks write "and whatever follows", at the end of a route.
_CATCH_ALL = re.compile(
    r"""(?:
        (?<![\])dw])\*+\w*\}?               # /*  /**  /*splat  /{*path}  /{**slug}  /:path*  (.*)
      | \.\+ | /\??\)[*+] | :\w+[*+]        # (.+)  (?:[\w-]+/)*  /:path+
      | <path:\w+> | :path\} | \.\.\.\w*[\]}]+  # <path:rest>  {rest:path}  [...slug]  {rest...}
    )[/?$)}]*(?:\\Z)?\Z""",
    re.VERBOSE,
)
_PARAMETER = re.compile(r"[<{(\[*]|(?<![^/.-]):\w|\\[dw]")
_SECRET_PARAMETER = re.compile(rf"[<{{\[:*]\w*?(?:{SECRET_WORDS}|key|code|pin|otp)(?![a-z])", re.IGNORECASE)
_REGEX_SYNTAX = re.compile(r"\\Z|[\\^$?]|(?<=\[\^)/")
_PARTS = re.compile(r"((?:[\w+.-]*:)?//[^/]*|[\w.-]+:\d{1,5}(?=/|$)|)(.*)", re.DOTALL)
_FILE = re.compile(
    r"(.+)(\.(?:[cm]?js|[jt]sx?|css|map|json|xml|html?|php|aspx?|txt|csv|pdf|zip|wasm"
    r"|png|jpe?g|gif|svg|ico|webp|avif|woff2?|ttf|otf|mp[34]|webm)(?::\d{1,5}){0,2})"
)
_VERSION = re.compile(r"v\d{1,2}(?:[a-z]+\d?|(?:\.\d+)*)")
# Longer than `oauth2` or `page-3` and with a digit, or long and with more capitals in a row than an acronym has.
_CODE = re.compile(r"(?=.{7}).*\d|(?=.{20})(?=.*[a-z]).*[A-Z]{6}")
# A host or a segment that a secret tends to follow, as in hooks.slack.com or /reset/. Only words stay after it.
_BEFORE_A_SECRET = re.compile(
    r"(?:^|[/._-])(?:(?:web)?hooks?|tokens?|key|secret|reset|confirm"
    r"|verify|activate|invit(?:e|ation)s?|unsubscribe)(?:$|[._-])"
)
_PLAIN_WORDS = re.compile(r"[a-z]{1,14}(?:[-_.][a-z]{1,14})*|\d{1,5}|v\d")
_SEGMENT = re.compile(r"(?<=/)(?<!//)[^/\s?#'\"]+")


def is_catch_all(route: str) -> bool:
    return bool(_CATCH_ALL.search(route.replace(MASK, "-")))


def mask_url(url: str, route: str = "") -> str:
    """The address alone: no credentials, query or fragment, no values in its path, and nothing of a `data:` address."""
    if url.startswith("data:"):
        return plain(re.split("[;,]", url[:100])[0])
    return _mask_address(without_query(url)[: 4 * MAX_NAME + 1], route[:MAX_NAME])


def without_query(url: str) -> str:
    return url.partition("?")[0].partition("#")[0]


@lru_cache(maxsize=4096)
def _mask_address(address: str, route: str) -> str:
    origin, path = _split(address)
    return mask_text(origin + mask_path(path, route, origin))


def mask_path(path: str, route: str = "", origin: str = "") -> str:
    segments = path.split("/")
    names_a_secret = bool(_SECRET_PARAMETER.search(route))
    if not names_a_secret and is_catch_all(route):  # such a route says nothing of the path
        route = ""
    declared = _REGEX_SYNTAX.sub("", route).strip("/").split("/")
    has_parameters = bool(_PARAMETER.search(route.replace(MASK, "-")))
    # An app that is mounted under a prefix does not have it in its routes.
    first = segments.index(declared[0]) if declared[0] and declared[0] in segments else 0
    leads = (position for position, part in enumerate([origin, *segments]) if _BEFORE_A_SECRET.search(part))
    secrets_from = next(leads, len(segments))

    def mask(position: int, segment: str) -> str:
        if not segment or segment in declared:
            return _mask_generated(segment)  # some instrumentation passes off the path as the route
        if not has_parameters or position < first:
            is_plain = position < secrets_from or _PLAIN_WORDS.fullmatch(segment) or _FILE.fullmatch(segment)
            return _mask_undeclared(segment) if is_plain else MASK
        if SMALL_NUMBER.fullmatch(segment) and not names_a_secret:
            return segment
        file = _FILE.fullmatch(segment)
        return MASK + file[2] if file else MASK

    return "/".join(mask(position, segment) for position, segment in enumerate(segments))


def mask_span_name(name: str, url: str = "", route: str = "") -> str:
    """A span's name or a route. It may hold the request's path, or be a pattern, which stays."""
    origin, path = _split(without_query(url))
    if len(path) > 1 and path in name and not (route and name.endswith(route)):
        name = name.replace(path, mask_path(path[: 4 * MAX_NAME], route, origin))
    name = mask_name(name)
    if "/" in name:
        name = _SEGMENT.sub(lambda one: one[0] if _PARAMETER.search(one[0]) else _mask_generated(one[0]), name)
    return EMAIL.sub(MASK, name)


def _split(address: str) -> tuple[str, str]:
    parts = _PARTS.fullmatch(address)
    assert parts
    return parts[1], parts[2]


def _mask_undeclared(segment: str) -> str:
    """With no route to go by, whatever mixes digits with other characters may be a code."""
    name = segment.partition(";")[0]
    is_a_code = _CODE.match(re.sub(r"%[\dA-F]{2}", "-", name))
    if is_a_code and not _FILE.fullmatch(name) and not _VERSION.fullmatch(name):
        return MASK
    return _mask_generated(segment)


def _mask_generated(segment: str) -> str:
    if EMAIL.search(segment):
        return MASK
    file = _FILE.fullmatch(segment)
    if file:
        return ".".join(MASK if is_opaque(part) else part for part in file[1].split(".")) + file[2]
    name, semicolon, parameters = segment.partition(";")
    return MASK if is_opaque(name) else name + semicolon + re.sub(r"=[^;]*", f"={MASK}", parameters)
