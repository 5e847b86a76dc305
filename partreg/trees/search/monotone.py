"""The best division of one axis into intervals whose means rise, or fall.

Without a minimum leaf size, the best division cuts only where the isotonic fit steps, and any
such cuts give monotone means. That relaxation is solved first, with the minimum kept for the two
outer leaves alone. It is the answer if all its leaves are large enough, and otherwise a floor.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from partreg.core.moments.isotonic import level_sets
from partreg.core.support.arrays import Flags, Integers
from partreg.trees.search.branch_and_bound import Solution
from partreg.trees.search.clock import Clock, OutOfTime
from partreg.trees.search.problem import Problem
from partreg.trees.search.rising import best_rising
from partreg.trees.search.segments import COARSE_CUTS, Sums, balanced, mean_divisions

# The search over every threshold takes time in the square of their number: seconds at the first
# of these limits, and a tenth of that at the second, which is for quick searches.
_MOST_CUTS, _MOST_QUICK_CUTS = 6000, 2000
# Beyond, it starts from this many even cuts, and then tries ever smaller moves of the best ones.
_GRID_CUTS, _ZOOM = 200, 4


def _may_cut(problem: Problem) -> Flags:
    """Flag the sorted rows that may end a leaf: not within a tie, nor too near either end."""
    rows, spare = problem.rows, problem.min_leaf - 1
    allowed = (
        np.diff(problem.x[0].take(rows)) > 0
        if problem.tied[0]
        else np.ones(len(rows) - 1, dtype=bool)
    )
    if (sizes := problem.cost.sizes_before(rows)) is not None:
        return allowed & (np.minimum(sizes, sizes[-1] - sizes)[1:-1] > spare)
    allowed[:spare] = allowed[::-1][:spare] = False
    return allowed


def isotonic_steps(problem: Problem, sums: Sums, trends: Sequence[int]) -> dict[int, Integers]:
    """Return the bounds at which each trend's isotonic fit steps, the best fit first."""
    cost, allowed = sums.cost, _may_cut(problem)
    steps = {trend: level_sets(cost.y, cost.weights, trend, allowed) for trend in trends}
    return dict(sorted(steps.items(), key=lambda item: sums.risk(item[1])))


def thinned(bounds: Integers, most: int) -> Integers:
    """Return about ``most`` of the bounds, evenly, with the first and the last."""
    return np.append(bounds[: -1 : math.ceil(len(bounds) / most)], bounds[-1])


def best_monotone(
    problem: Problem, trends: Sequence[int], clock: Clock, quick: bool
) -> tuple[Solution, int]:
    """Return the best intervals that follow one of the trends, 1 or -1, and that trend."""
    sums = Sums.of(problem)
    trend, *others = steps = isotonic_steps(problem, sums, trends)
    best = _search(problem, sums, steps[trend], trend, clock, quick)
    floor = best.floor
    for other in others:
        if sums.risk(steps[other]) < best.risk:
            found = _search(problem, sums, steps[other], other, clock, quick)
            floor = min(floor, found.floor)
            if found.risk < best.risk - sums.margin:
                best, trend = found, other
    return best._replace(floor=best.risk if floor >= best.risk - sums.margin else floor), trend


def _search(
    problem: Problem, sums: Sums, steps: Integers, trend: int, clock: Clock, quick: bool
) -> Solution:
    min_leaf, leaves = problem.min_leaf, problem.leaves

    def among(bounds: Integers) -> Integers:
        return best_rising(sums, bounds, trend, min_leaf, leaves, clock)

    best, floor = steps[[0, -1]], sums.risk(steps)
    with suppress(OutOfTime):
        relaxed = steps
        if len(steps) - 1 > leaves:
            best = mean_divisions(sums, thinned(steps, COARSE_CUTS), min_leaf, leaves, clock)[-1]
            relaxed = mean_divisions(sums, steps, 1, leaves, clock)[-1]
        floor = sums.risk(relaxed)
        if np.diff(sums.before(relaxed)).min() >= min_leaf:
            return Solution(floor, floor, balanced(problem, relaxed))
        best = mean_divisions(sums, steps, min_leaf, leaves, clock)[-1]
        every = np.flatnonzero(np.r_[True, _may_cut(problem), True])
        if len(every) > max(len(steps), COARSE_CUTS):
            # Leaves of the least size often come in a run from one end.
            n, stride = every[-1], math.ceil(every[-1] / _GRID_CUTS)
            runs = min_leaf * np.arange(min(leaves, _GRID_CUTS // 4))
            runs = np.append(runs, sums.before(every[-1:]) - runs)
            runs = runs if sums.sizes is None else sums.sizes.searchsorted(runs)
            wanted = thinned(steps, _GRID_CUTS), np.arange(0, n, stride), runs
            best = among(_nearest(every, np.concatenate([best, *wanted])))
            while stride > 1 and len(best) < _GRID_CUTS:
                stride = math.ceil(stride / _ZOOM)
                moved = best[:, np.newaxis] + stride * np.arange(-_ZOOM, _ZOOM + 1)
                best = among(_nearest(every, moved.ravel()))
        if len(every) == len(steps):
            floor = math.inf
        elif len(every) <= (_MOST_QUICK_CUTS if quick else _MOST_CUTS):
            best, floor = among(every), math.inf
    risk = sums.risk(best)
    return Solution(risk, min(floor, risk), balanced(problem, best))


def _nearest(every: Integers, wanted: Integers) -> Integers:
    """Return the allowed bounds at, or on either side of, the wanted ones."""
    places = [every.searchsorted(wanted), every.searchsorted(wanted, side="right") - 1]
    return np.unique(every.take(places, mode="clip"))
