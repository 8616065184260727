"""A problem's id: the same for one cause in one place, whatever the values, counts, line numbers or machine."""

import re
from typing import NamedTuple

from tabmate.analysis.detectors.evidence import Evidence
from tabmate.analysis.masking.text import shape_of_url
from tabmate.analysis.report import Finding
from tabmate.analysis.spans import digest
from tabmate.analysis.trace import Trace
from tabmate_probe.masking.addresses import mask_span_name

_ORIGIN = re.compile(r"\b\w++://[^/\s]*")
# Numbers and hashes that tools add: to a bundle's file, and to the names of closures and lambdas.
_GENERATED = re.compile(r"[.-](?=[a-z]*\d)\w{6,}(?=\.[cm]?js\Z)|(?<=[$_])\d+(?:_\d+)?\b(?!\.py)|(?<=\.func)\d+")


def problem_id(trace: Trace, evidence: Evidence) -> str:
    """Sixteen hex digits."""
    code = evidence.code
    # The folder differs from one machine to the next, and the line from one commit to the next.
    file = re.split(r"[/\\]", code.file)[-1] if code and code.file else ""
    function = code.function if code and code.function else ""
    # One line of code that serves many pages is one problem. With no line, only the page tells two apart.
    route = trace.first.span.name if trace.is_catch_all and code else trace.route
    parts = (
        evidence.kind,
        evidence.nodes[0].span.service,
        _ORIGIN.sub("", route),
        _ORIGIN.sub("", evidence.cause),
        _GENERATED.sub("", file),
        _GENERATED.sub("", function),
    )
    return digest("\n".join(parts))


class Place(NamedTuple):
    """Where a problem lies. Unlike its id, this is the same whether or not its addresses were masked."""

    kind: str
    service: str
    route: str
    function: str
    subject: str

    @classmethod
    def named(cls, kind: str, service: str, route: str, function: str, subject: str) -> "Place":
        route, subject = (_ORIGIN.sub("", shape_of_url(mask_span_name(text))) for text in (route, subject))
        return cls(kind, service, route, function, subject)

    @classmethod
    def of(cls, finding: Finding, route: str) -> "Place":
        function = (finding.code and finding.code.function) or ""
        return cls.named(finding.kind, finding.service, route, function, finding.subject)
