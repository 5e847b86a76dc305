"""The best intervals whose means rise, under a minimum leaf size, by dynamic programming.

Whether an interval may follow others depends on their last mean. So each bound keeps a Pareto
front of the divisions that end at it: in order of their last means, each explains more than the
one before. There is a front for each number of intervals, if that is limited.
"""

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine
from partreg.trees.search.clock import Clock, OutOfTime
from partreg.trees.search.cost import TOLERANCE
from partreg.trees.search.deviance_cost import divergence
from partreg.trees.search.segments import Sums

_MEAN, _EXPLAINED, _PARENT, _END = range(4)
_ENDS_A_CALL = 64
# The fronts take 32 bytes an entry.
_MOST_ENTRIES = 1 << 23


@subroutine(inline="always")
def _mean(mass: Floats, total: Floats, start: int, stop: int) -> float:
    return (total[stop] - total[start]) / max(mass[stop] - mass[start], 1e-300)


@subroutine(inline="always")
def _best_below(fronts: Floats, first: int, stop: int, mean: float) -> int:
    """Return the last entry of a front whose mean is below the given one, or ``first - 1``."""
    while first < stop:
        middle = (first + stop) // 2
        if fronts[middle, _MEAN] < mean:
            first = middle + 1
        else:
            stop = middle
    return first - 1


@kernel
def _advance(
    sizes: Integers,
    mass: Floats,
    total: Floats,
    family: int,
    center: float,
    trend: float,
    min_leaf: int,
    margin: float,
    layers: int,
    offsets: Integers,
    fronts: Floats,
    first: int,
) -> int:
    """Make the fronts of some bounds, from ``first`` on, while there is room. Return the next."""
    last, least_rise = len(sizes) - 1, TOLERANCE * (center or 1.0)
    starts, means, gains = np.empty(last, dtype=np.int64), np.empty(last), np.empty(last)
    for end in range(first, min(first + _ENDS_A_CALL, last + 1)):
        used = offsets[end * layers]
        if used + layers * end > len(fronts):
            return end
        # An interval that ends here must have a mean below `highest`, that of all the later rows.
        # If its mean is below `lowest`, any interval that starts here may follow it.
        lowest, highest, count = np.inf, np.inf, 0
        for stop in range(end + 1, last + 1):
            highest = trend * _mean(mass, total, end, stop) - least_rise
            if sizes[stop] - sizes[end] >= min_leaf:
                lowest = min(lowest, highest)
        for start in range(end if end == last or lowest < np.inf else 0):
            mean = _mean(mass, total, start, end)
            reached = offsets[start * layers] < offsets[(start + 1) * layers]
            if reached and sizes[end] - sizes[start] >= min_leaf and trend * mean < highest:
                starts[count], means[count] = start, trend * mean
                gains[count] = (mass[end] - mass[start]) * divergence(family, mean, center)
                count += 1
        ranked = np.argsort(means[:count])
        for layer in range(layers):
            front, best, source = used, -np.inf, layer - (layers > 1)
            for i in ranked[: count if source >= 0 else 0]:
                low, high = offsets[starts[i] * layers + source :][:2]
                if low == high or fronts[high - 1, _EXPLAINED] + gains[i] <= best + margin:
                    continue
                parent = _best_below(fronts, low, high, means[i] - least_rise)
                if parent >= low and fronts[parent, _EXPLAINED] + gains[i] > best + margin:
                    best = fronts[parent, _EXPLAINED] + gains[i]
                    # Of the divisions that any interval may follow, only the best is of use.
                    used = front if means[i] < lowest else used
                    fronts[used, _MEAN], fronts[used, _EXPLAINED] = means[i], best
                    fronts[used, _PARENT], fronts[used, _END] = parent, end
                    used += 1
            offsets[end * layers + layer + 1] = used
    return min(first + _ENDS_A_CALL, last + 1)


def _solve(
    sums: Sums, bounds: Integers, trend: int, min_leaf: int, layers: int, clock: Clock
) -> Integers:
    """Solve for fewer intervals than ``layers``, or with one layer, for any number."""
    offsets, fronts = np.ones(len(bounds) * layers + 1, dtype=np.int64), np.zeros((1024, 4))
    offsets[0], fronts[0, _MEAN], end = 0, -np.inf, 1
    sizes = sums.before(bounds)
    problem = *sums.at(bounds), float(trend), min_leaf, sums.margin, layers
    while end < len(bounds):
        clock.check()
        if (room := offsets[end * layers] + layers * end) > len(fronts):
            if room > _MOST_ENTRIES:
                raise OutOfTime
            fronts = np.resize(fronts, (2 * room, 4))
        end = _advance(sizes, *problem, offsets, fronts, end)
    first = offsets[-1 - layers]
    explained = fronts[first : offsets[-1], _EXPLAINED]
    path = [first + np.argmax(explained >= explained.max() - sums.margin)]
    while path[-1]:
        path.append(int(fronts[path[-1], _PARENT]))
    return bounds[fronts[path[::-1], _END].astype(np.intp)]


def best_rising(
    sums: Sums, bounds: Integers, trend: int, min_leaf: int, leaves: int, clock: Clock
) -> Integers:
    """Return the best of these bounds between which the means, times ``trend``, rise."""
    unlimited = _solve(sums, bounds, trend, min_leaf, 1, clock)
    if len(unlimited) - 1 <= leaves:
        return unlimited
    return _solve(sums, bounds, trend, min_leaf, leaves + 1, clock)
