"""What the page script needs of a manifest's rules, worked out from the rules that it has."""

import re
from collections.abc import Iterator
from typing import Any

from tabmate.agent_folder.manifest import Manifest

REPORT_PATH = "/_tabmate/page"
LOOPBACK = r"^https?://(?:(?:[\w-]+\.)*localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?/"

_TOKEN = re.compile(r"\\.|\[(?:\\.|[^]\\])*\]|\(\?<?[=!]|.", re.DOTALL)
_SLASHES = ("/", r"\/")
_SCRIPTS_REQUEST_TYPES = {"xmlhttprequest", "script", "ping", "beacon"}
_NOT_THE_SCRIPTS = r"^(?![^?#]*(?:/_tabmate/|\.map(?:[?#]|$)))"


def with_page_rules(rules: list[dict[str, Any]], manifest: Manifest, gateway_url: str) -> list[dict[str, Any]]:
    """The rules as they are served: none records the script's own requests, and a last one relays its reports.

    A manifest that names no app is taken to be for one on this machine.
    """
    gateway = "^" + re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", gateway_url)
    senders = "|".join([*(named_origins(manifest) or [LOOPBACK]), gateway])
    condition = {
        "urlRegex": f"^(?=[^?#]*{REPORT_PATH}$).*?(?:{senders})",
        "requestMethods": ["post"],
        "event": "onBeforeRequest",
    }
    return [*map(_blind_to_the_script, rules), {"condition": condition, "actions": [{"recordInteraction": {}}]}]


def named_origins(manifest: Manifest) -> list[str]:
    """A pattern for each origin that a rule names. A rule that matches every host names none."""
    conditions = (rule.condition for rule in manifest.on_http_request or ())
    patterns = (one.url_regex for one in conditions if one.url_regex and not one.matches_every_host())
    return list(dict.fromkeys(map(_without_path, patterns)))


def _blind_to_the_script(rule: dict[str, Any]) -> dict[str, Any]:
    condition, actions = rule["condition"], {name for action in rule["actions"] for name in action}
    types = set(condition.get("resourceTypes", _SCRIPTS_REQUEST_TYPES))
    # The browser itself reads the pattern of a rule with `addHeader`, and knows no lookahead.
    if "recordInteraction" not in actions or "addHeader" in actions or not types & _SCRIPTS_REQUEST_TYPES:
        return rule
    return rule | {"condition": condition | {"urlRegex": f"{_NOT_THE_SCRIPTS}.*?(?:{condition.get('urlRegex', '')})"}}


def _without_path(pattern: str) -> str:
    """`^https://(a|b)\\.test/` for `^https://(a|b)\\.test/shop/\\d+`."""
    tokens: list[str] = _TOKEN.findall(pattern)
    is_slash = [False, *(token in _SLASHES for token in tokens), False]
    # The two slashes after a scheme begin no path.
    begins_path = (is_slash[at : at + 3] == [False, True, False] for at in range(len(tokens)))
    return _cut_group(zip(tokens, begins_path, strict=True))[0]


def _cut_group(tokens: Iterator[tuple[str, bool]], *, is_lookaround: bool = False) -> tuple[str, bool]:
    """Reads to the end of a group, and ends each alternative where its path begins. Also says whether one had any."""
    kept, is_in_path, has_path = "", False, False
    for token, begins_path in tokens:
        text, is_cut = token, begins_path and not is_lookaround
        if token == ")":
            break
        if token == "|":
            is_in_path = False
        elif token.startswith("("):
            inner, is_cut = _cut_group(tokens, is_lookaround=is_lookaround or token != "(")
            text = f"{token}{inner})"
        if not is_in_path:
            kept += text
            is_in_path = is_cut
            has_path |= is_cut
    return kept, has_path
