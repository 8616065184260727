"""How far each application's clock is off, as the latest matches show. With that, time tells testers apart again."""

from collections import deque
from statistics import median

from tabmate.stores.sightings import Sighting
from tabmate.stores.unclaimed import ServedRequest
from tabmate_interactions.exports.matching import clocks_may_agree, gap_to

_CLOCKS_KEPT = 1000
_GAPS_KEPT, _GAPS_AGREEING = 5, 3
# In seconds
_USUAL_GAP = 0.08  # the extension reports a request a moment after it
_TOLERANCE = 0.15


class Clocks:
    """Each worker learns for itself. A wrong correction is only another wrong clock, which matching allows for."""

    def __init__(self) -> None:
        self._gaps: dict[str, deque[float]] = {}

    def learn(self, request: ServedRequest, sighting: Sighting) -> None:
        gap = gap_to(request, sighting)
        was_sighted_late = gap > request.lag + _USUAL_GAP + _TOLERANCE
        if sighting.kind == "start" or was_sighted_late:
            return
        if len(self._gaps) >= _CLOCKS_KEPT:
            self._gaps.clear()
        self._gaps.setdefault(request.clock, deque(maxlen=_GAPS_KEPT)).append(gap)

    def corrected(self, request: ServedRequest) -> ServedRequest:
        """With its times on our clock, as far as that is known."""
        behind = self._seconds_behind(request.clock)
        if abs(behind) <= _TOLERANCE:
            return request
        times = {"start": request.start + behind, "end": request.end + behind, "lag": request.lag - behind}
        corrected = request.model_copy(update=times)
        return corrected if clocks_may_agree(corrected) else request  # or the clock has been set since

    def _seconds_behind(self, clock: str) -> float:
        gaps = self._gaps.get(clock)
        if not gaps:
            return 0
        usual = median(gaps)
        agreeing = [gap for gap in gaps if abs(gap - usual) <= _TOLERANCE]
        return usual - _USUAL_GAP if len(agreeing) >= _GAPS_AGREEING else 0
