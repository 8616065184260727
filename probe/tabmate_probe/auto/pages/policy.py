"""Whether a Content-Security-Policy, as it stands, lets the page script load and report."""

import re
from urllib.parse import urlsplit

SCRIPT, REPORTS = "/_tabmate/page.js", "/_tabmate/page"

_NEEDS = {SCRIPT: ("script-src-elem", "script-src", "default-src"), REPORTS: ("connect-src", "default-src")}
_HOST_SOURCE = re.compile(r"(?:(\w+)://)?(\*|(?:\*\.)?[\w.-]+)(?::(\d+|\*))?(/.*)?")
_PORTS = {"http": 80, "https": 443}


def to_allow(policies: str, origin: str) -> str:
    """What the user would have to allow, or nothing. Several policies are separated by commas, and all must agree."""
    changes = []
    for policy in policies.lower().split(","):
        named = [words for directive in policy.split(";") if (words := directive.split())]
        directives = {name: sources for name, *sources in reversed(named)}  # the first of a name counts
        for path, fallbacks in _NEEDS.items():
            name = next((name for name in fallbacks if name in directives), "")
            if name and path == SCRIPT and "'strict-dynamic'" in directives[name]:
                changes.append(f"'self' in {name}, without 'strict-dynamic'")
            elif name and not any(_matches(source, origin, path) for source in directives[name]):
                changes.append(f"'self' in {name}")
        if "sandbox" in directives and not {"allow-scripts", "allow-same-origin"} <= set(directives["sandbox"]):
            changes.append("allow-scripts and allow-same-origin in sandbox")
    return ", and ".join(dict.fromkeys(changes))


def _matches(source: str, origin: str, path: str) -> bool:
    page = urlsplit(origin.lower())
    if source in ("'self'", "*", "http:", f"{page.scheme}:"):
        return True
    match = _HOST_SOURCE.fullmatch(source)
    if not match:
        return False
    scheme, host, port, folder = match.groups("")
    usual_port = _PORTS.get(page.scheme)
    return (
        scheme in ("", "http", page.scheme)
        and (host == page.hostname or (host.startswith("*") and (page.hostname or "").endswith(host[1:])))
        and (port == "*" or (int(port) if port else usual_port) == (page.port or usual_port))
        and (folder in ("", path) or (folder.endswith("/") and path.startswith(folder)))
    )
