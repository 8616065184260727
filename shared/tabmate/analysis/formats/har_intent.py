"""Which of a browser's requests nobody waited for: those that it made ahead of time, and those that it stopped."""

import re
from collections.abc import Mapping

# The standard's, older browsers', Turbo's, and those that Remix looks for.
_PURPOSES = ("sec-purpose", "purpose", "x-moz", "x-purpose", "x-sec-purpose", "sec-fetch-purpose", "moz-purpose")
_AHEAD_OF_TIME = re.compile(r"prefetch|prerender|preview", re.IGNORECASE)
_NEXT_JS = ("next-router-prefetch", "next-router-segment-prefetch", "x-middleware-prefetch")

# In Chromium's words, then Firefox's, then Safari's. A block for CORS, CSP or mixed content is the app's own fault.
_BLOCKED = re.compile(
    r"ERR_BLOCKED_BY_(?:CLIENT|ADMINISTRATOR)|\A(?:blocked:)?(?:inspector|devtools)\Z"
    r"|NS_ERROR_(?:\w*TRACKING|FINGERPRINTING|CRYPTOMINING)_URI|blocked by (?:an? )?(?:extension|devtools|ublock|ad)"
    r"|content blocker",
    re.IGNORECASE,
)
_CANCELLED = re.compile(
    r"\bERR_ABORTED|NS_BINDING_(?:ABORTED|CANCELLED)|NS_ERROR_ABORT\b|\bcancell?ed\b|\Aaborted\Z|error -999\b"
    r"|frame load interrupted",
    re.IGNORECASE,
)
_SHORTEST_LIMIT_MS, _ROUND_LIMIT_MS, _TIMER_DELAY_MS = 1000, 500, 15


def is_prefetch(headers: Mapping[str, str]) -> bool:
    """`headers` are the request's, with names in lower case."""
    has_purpose = any(_AHEAD_OF_TIME.search(headers.get(name, "")) for name in _PURPOSES)
    return has_purpose or any(name in headers for name in _NEXT_JS)


def was_stopped(reason: str, ms: float) -> bool:
    """Whether the browser or the page meant to stop it. One that a timer cancelled has timed out."""
    is_round = (ms + _TIMER_DELAY_MS) % _ROUND_LIMIT_MS < 2 * _TIMER_DELAY_MS
    timed_out = is_round and ms + _TIMER_DELAY_MS >= _SHORTEST_LIMIT_MS
    return bool(_BLOCKED.search(reason) or (_CANCELLED.search(reason) and not timed_out))


def looks_blocked(headers: Mapping[str, str], connected: bool) -> bool:
    """For Firefox, which gives no reason: another site's script, image or beacon, for which no connection was tried."""
    return not connected and (headers.get("sec-fetch-site"), headers.get("sec-fetch-mode")) == ("cross-site", "no-cors")
