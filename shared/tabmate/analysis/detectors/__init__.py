"""The detectors. Each is a function from a `Case` to the `Evidence` that it finds, and `kinds.KINDS` names it."""

from pkgutil import resolve_name

from tabmate.analysis.detectors.evidence import Case, Detector, Evidence
from tabmate.analysis.kinds import KINDS

_DETECTORS: list[Detector] = list(dict.fromkeys(resolve_name(f"{__name__}.{kind.detector}") for kind in KINDS.values()))


def detect(case: Case) -> list[Evidence]:
    """All findings, by the time that fixing each could take off the critical path."""
    found = []
    for detector in _DETECTORS:
        for evidence in list(detector(case)):
            evidence.saving = min(evidence.saving, case.trace.request.duration)
            case.explain(evidence)
            found.append(evidence)
    return sorted(found, key=lambda one: (KINDS[one.kind].is_symptom, -one.saving, -one.total))
