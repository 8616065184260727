"""What a span records of the code and the input that it ran with. The probe records most of it."""

import hashlib
import re

from msgspec import Struct

from tabmate.analysis.plans import QueryPlan, read_plan
from tabmate_probe.masking.spans import REDACTED

_DIGEST = re.compile(r"[\w+/-]*", re.ASCII)
_ROWS = re.compile(r"\b([\da-f]{16}):(\d{1,9})\b", re.ASCII)
_LONGEST_DIGEST, _LONGEST_CODE = 64, 45_000
_MOST_ROWS = 500
_ORIGIN = re.compile(r"\A\w+://[^/?]*")
_LOST_VALUE = re.compile(r"\*\*\*|\A[^?]*[*{\[<…]")  # masked, or a route's pattern in place of the path


class Facts(Struct, frozen=True, omit_defaults=True, gc=False):
    app: str = ""
    release: str = ""
    address: str = ""  # twelve bits of a digest of its path and query: they tell two apart, and give back no secret
    code: str = ""
    input: str = ""
    has_query: bool = False  # the request had a query string
    page_claims: str = ""  # set if its page has the script, and "shared" if a shared cache may keep its response
    plan: str = ""  # a digest
    explained: QueryPlan | None = None  # of a query that was slow
    rows: tuple[tuple[str, int], ...] = ()  # of the queries beneath it, by their span's id


_NO_FACTS = Facts()


def take_facts(known: dict[str, str], *, is_a_call: bool) -> Facts | None:
    """Remove these attributes, which are given by meaning. Only digests, counts and masked text are kept."""
    release = f"{known.pop('version', '')}\n{known.pop('revision', '')}".encode(errors="replace")
    facts = Facts(
        app=_digest(known.pop("app", ""), _LONGEST_DIGEST),
        # Every span inherits its resource's version, and a request's own span is enough.
        release="" if is_a_call or release == b"\n" else hashlib.blake2b(release, digest_size=8).hexdigest(),
        address="" if is_a_call else _address(known.get("url", ""), known.get("query_string", "")),
        code=_digest(known.pop("code_digests", ""), _LONGEST_CODE),
        input=_digest(known.pop("input_digest", ""), _LONGEST_DIGEST),
        has_query=(bool(known.pop("query_string", "")) or "?" in known.get("url", "")) and not is_a_call,
        page_claims=_digest(known.pop("page_claims", ""), _LONGEST_DIGEST),
        plan=_digest(known.pop("plan_digest", ""), _LONGEST_DIGEST),
        explained=read_plan(known.pop("plan")) if "plan" in known else None,
        rows=tuple((id, int(count)) for id, count in _ROWS.findall(known.pop("rows_by_query", ""))[:_MOST_ROWS]),
    )
    return None if facts == _NO_FACTS else facts


def _address(url: str, query: str) -> str:
    """Nothing if the trace has lost a part of it."""
    address = _ORIGIN.sub("", f"{url}?{query}" if query and "?" not in url else url)
    if not url or _LOST_VALUE.search(address) or REDACTED.search(address):
        return ""
    return hashlib.blake2b(address.encode(errors="replace"), digest_size=2).hexdigest()[:3]


def _digest(text: str, longest: int) -> str:
    return text[:longest] if text and _DIGEST.fullmatch(text) else ""
