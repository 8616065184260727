"""How likely it is that an operation's slow requests are only the noise that the earlier recording had too.

A fault may begin in the middle of a recording, or strike one call in five, and then the median does not move. So the
test asks of several thresholds how surprising it is that so many requests passed it. An operation that ran a few times
says little about its own tail. What all the operations show of pauses, such as a garbage collector's, fills that in.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from math import exp, lgamma, prod, sqrt

HINT = 0.02  # a chance below this proves nothing alone, but supports what others show
LEAST_MS, _LEAST_SHARE = 2, 0.2  # a machine drifts by this much from one run to the next
_MARGIN = 0.75  # an earlier request that came this near to a threshold counts as having passed it
_PAUSE_MS = 50  # may strike any request, even if the recording happens to show none
_TAIL_POWER = 3  # past the longest pause seen, one twice as long is taken to be eight times as rare
_PRIOR_REQUESTS = 2  # what the other operations say weighs as much as this many requests of the operation's own
_THRESHOLDS = 12
_UNLIKELY = 0.01


def may_be_missed(share: float, requests: int) -> bool:
    """Whether so many requests could by chance all lack what this share of another recording's requests has."""
    return (1 - share) ** requests > _UNLIKELY


def joint_chance(chances: Sequence[float]) -> float:
    """A Chernoff bound on the product of those that are hints, which leaves room for them to be related."""
    return prod(sqrt(min(1, chance / HINT)) * (1 + HINT) for chance in chances)


class Noise:
    """Every figure is a request's milliseconds in an operation, less the usual ones."""

    def __init__(self, excesses: Iterable[float]) -> None:
        self._excesses = sorted(excesses)

    def chance(self, before: Sequence[float], after: Sequence[float], usual_ms: float) -> float:
        """That `after` would be at least this slow if nothing had changed."""
        before = sorted(before)
        least = max(LEAST_MS, _LEAST_SHARE * usual_ms)
        slow = sorted((excess for excess in after if excess >= least), reverse=True)
        chances = [1.0]
        for count in _spread(len(slow)):
            threshold = slow[count - 1] * _MARGIN
            prior = self._share_from(threshold, usual_ms)
            passed = _count_from(before, threshold)
            slow_weight = passed + _PRIOR_REQUESTS * prior
            quick_weight = len(before) - passed + _PRIOR_REQUESTS * (1 - prior)
            chances.append(_beta_binomial_tail(count, len(after), slow_weight, quick_weight))
        return min(chances)

    def _share_from(self, threshold: float, usual_ms: float) -> float:
        longest = max(_PAUSE_MS, usual_ms, *self._excesses[-1:])
        unseen = min(1, longest / threshold) ** _TAIL_POWER
        return (_count_from(self._excesses, threshold) + unseen) / (len(self._excesses) + 2)


def _count_from(ordered: Sequence[float], threshold: float) -> int:
    return len(ordered) - bisect_left(ordered, threshold)


def _spread(most: int) -> set[int]:
    """Counts from 1 to `most`, each about the same multiple of the last."""
    return {round(most ** (step / _THRESHOLDS)) for step in range(_THRESHOLDS + 1)} if most else set()


def _beta_binomial_tail(least: int, trials: int, alpha: float, beta: float) -> float:
    """The chance of at least so many hits, when the rate of hits is itself known only from `alpha` against `beta`."""
    constant = lgamma(trials + 1) - lgamma(trials + alpha + beta) + lgamma(alpha + beta) - lgamma(alpha) - lgamma(beta)
    total = 0.0
    for hits in range(least, trials + 1):
        misses = trials - hits
        total += exp(constant + lgamma(hits + alpha) - lgamma(hits + 1) + lgamma(misses + beta) - lgamma(misses + 1))
    return total
