"""The detectors. Each is a function from a `Case` to the `Evidence` that it finds, and `kinds.KINDS` names it."""

from pkgutil import resolve_name

from tabmate.analysis.detectors.evidence import Case, Detector, Evidence
from tabmate.analysis.kinds import KINDS, rank
from tabmate.analysis.timeline.stretches import length

_NAMES = dict.fromkeys(kind.detector for kind in KINDS.values() if kind.detector)
_DETECTORS: list[Detector] = [resolve_name(f"{__name__}.{name}") for name in _NAMES]


def detect(case: Case) -> list[Evidence]:
    """All findings: failures first, then by the time that fixing each could take off the critical path."""
    found = []
    for detector in _DETECTORS:
        for evidence in list(detector(case)):
            evidence.saving = min(evidence.saving, case.trace.request.duration)
            case.explain(evidence)
            found.append(evidence)
    causes = [one for one in found if not KINDS[one.kind].is_symptom]
    return sorted((one for one in found if not _is_explained(one, causes)), key=worst_first)


def worst_first(evidence: Evidence) -> tuple[object, ...]:
    return rank(evidence.kind, evidence.unhandled), -evidence.saving, -evidence.total


def _is_explained(evidence: Evidence, causes: list[Evidence]) -> bool:
    """Whether it is a symptom, and the causes account for half of its time or more."""
    if not KINDS[evidence.kind].is_symptom:
        return False
    return sum(max(cause.saving, length(cause.explains)) for cause in causes) * 2 >= evidence.saving
