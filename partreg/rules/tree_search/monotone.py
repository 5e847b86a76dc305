"""The best division of one axis into intervals whose means rise, or fall.

Without a minimum leaf size, the best division cuts only where the isotonic fit steps, and any
such cuts give monotone means. That relaxation is solved first. It is the answer if its leaves are
large enough, and otherwise a floor for the risk.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from partreg.moments.isotonic import level_sets
from partreg.rules.tree_search.clock import Clock, OutOfTime
from partreg.rules.tree_search.problem import Problem
from partreg.rules.tree_search.rising import best_rising
from partreg.rules.tree_search.segments import COARSE_CUTS, Sums, candidate_bounds, mean_divisions
from partreg.support.arrays import Integers

# The search over every threshold takes time in the square of their number: seconds at the first
# of these limits, and a tenth of that at the second, which is for quick searches.
_MOST_CUTS, _MOST_QUICK_CUTS = 6000, 2000
# Beyond, it starts from this many even cuts, and then tries ever smaller moves of the best ones.
_GRID_CUTS, _ZOOM = 200, 4


class Division(NamedTuple):
    """Intervals with monotone means, their risk, and a floor for the risk of any others."""

    bounds: Integers
    trend: int
    risk: float
    floor: float


def isotonic_bounds(problem: Problem, trend: int) -> Integers:
    """Return the bounds at which the isotonic fit steps."""
    rows, cost = problem.rows, problem.cost
    weights = cost.weights.take(rows) if len(cost.weights) else None
    return level_sets(
        cost.y.take(rows), weights, trend, problem.x[0].take(rows) if problem.tied[0] else None
    )


def thinned(bounds: Integers, most: int) -> Integers:
    """Return about ``most`` of the bounds, evenly, with the first and the last."""
    return np.append(bounds[: -1 : math.ceil(len(bounds) / most)], bounds[-1])


def best_monotone(problem: Problem, trends: Sequence[int], clock: Clock, quick: bool) -> Division:
    """Return the best division that follows one of the trends: 1 to rise, and -1 to fall."""
    sums = Sums.of(problem)
    steps = {trend: isotonic_bounds(problem, trend) for trend in trends}
    first, *others = sorted(trends, key=lambda trend: sums.risk(steps[trend]))
    best = _search(problem, sums, steps[first], first, clock, quick)
    for trend in others:
        if sums.risk(steps[trend]) < best.risk:
            found = _search(problem, sums, steps[trend], trend, clock, quick)
            floor = min(best.floor, found.floor)
            best = (found if found.risk < best.risk - sums.margin else best)._replace(floor=floor)
    return best._replace(floor=best.risk) if best.floor >= best.risk - sums.margin else best


def _search(
    problem: Problem, sums: Sums, steps: Integers, trend: int, clock: Clock, quick: bool
) -> Division:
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
        if np.diff(relaxed).min() >= min_leaf:
            return Division(relaxed, trend, floor, floor)
        best, every = (
            mean_divisions(sums, steps, min_leaf, leaves, clock)[-1],
            candidate_bounds(problem),
        )
        if len(every) > max(len(steps), COARSE_CUTS):
            # Leaves of the least size often come in a run from one end.
            n, stride = every[-1], math.ceil(every[-1] / _GRID_CUTS)
            runs = min_leaf * np.arange(min(leaves, _GRID_CUTS // 4))
            wanted = thinned(steps, _GRID_CUTS), np.arange(0, n, stride), runs, n - runs
            best = among(_nearest(every, np.concatenate([best, *wanted])))
            while stride > 1 and len(best) < _GRID_CUTS:
                stride = math.ceil(stride / _ZOOM)
                moved = best[:, np.newaxis] + stride * np.arange(-_ZOOM, _ZOOM + 1)
                best = among(_nearest(every, moved.ravel()))
        if len(every) > len(steps):
            if len(every) > (_MOST_QUICK_CUTS if quick else _MOST_CUTS):
                raise OutOfTime
            best = among(every)
        floor = math.inf
    risk = sums.risk(best)
    return Division(best, trend, risk, min(floor, risk))


def _nearest(every: Integers, wanted: Integers) -> Integers:
    """Return the allowed bounds at, or on either side of, the wanted ones."""
    places = [every.searchsorted(wanted), every.searchsorted(wanted, side="right") - 1]
    return np.unique(every.take(places, mode="clip"))
