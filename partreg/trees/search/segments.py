"""The best division of one axis into intervals, by dynamic programming."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from partreg.core.moments.atoms import running_total
from partreg.core.partitions.tree import TreePartition
from partreg.core.support.arrays import Floats, Integers, read_only
from partreg.core.support.parallel import kernel, run_all, subroutine
from partreg.trees.search.branch_and_bound import Solution
from partreg.trees.search.branches import Branch, join_at
from partreg.trees.search.clock import Clock, OutOfTime
from partreg.trees.search.deviance_cost import divergence
from partreg.trees.search.mean_cost import SQUARED, MeanCost
from partreg.trees.search.polynomial_cost import PolynomialCost
from partreg.trees.search.problem import Problem

COARSE_CUTS = 512
_ENDS_A_CALL = 4096
# The rounding error of a sum over segments, as a share of the total sum of squares.
_ROUNDING = 1e-14


# The weight and the weighted total of y before each bound, and the cost's family and center.
Running = tuple[Floats, Floats, int, float]


@subroutine(inline="always")
def _explained(sums: Running, start: int, stop: int) -> float:
    """Return the sum of squares, or the deviance, that a segment's mean accounts for."""
    mass, total = max(sums[0][stop] - sums[0][start], 1e-300), sums[1][stop] - sums[1][start]
    if sums[2] == SQUARED:
        return total**2 / mass
    return mass * divergence(sums[2], total / mass, sums[3])


@kernel
def _explained_by_each(sums: Running) -> float:
    explained = 0.0
    for start in range(len(sums[0]) - 1):
        explained += _explained(sums, start, start + 1)
    return explained


class Sums(NamedTuple):
    """Running totals over the sorted rows, the cost on those, and their risk about its center."""

    mass: Floats | None
    total: Floats
    cost: MeanCost
    whole: float
    sizes: Integers | None

    @classmethod
    def of(cls, problem: Problem) -> "Sums":
        """Return the totals of a problem whose leaves predict their means."""
        cost, rows = problem.cost, problem.rows
        assert isinstance(cost, MeanCost)
        y = weighted = cost.y.take(rows)
        weights, mass = cost.weights, None
        if len(weights):
            weights = weights.take(rows)
            weighted, mass = weights * y, running_total(weights)
        sizes = cost.sizes_before(rows)
        cost = replace(cost, y=read_only(y), weights=read_only(weights))
        sums = cls(mass, running_total(weighted), cost, 0.0, sizes)
        if cost.is_squared_mean:
            return sums._replace(whole=float(weighted @ y))
        about_mean = cost.risk(np.arange(len(y), dtype=np.uint32))
        return sums._replace(whole=about_mean - sums.risk(np.array([0, len(y)])))

    @property
    def margin(self) -> float:
        """The difference below which two risks are the same."""
        return _ROUNDING * self.whole

    def at(self, bounds: Integers) -> Running:
        """Return the totals at some bounds, as kernels take them."""
        mass = bounds.astype(np.float64) if self.mass is None else self.mass[bounds]
        return mass, self.total[bounds], self.cost.family, self.cost.center

    def before(self, bounds: Integers) -> Integers:
        """Return the rows before some bounds, with their copies."""
        return bounds if self.sizes is None else self.sizes[bounds]

    def risk(self, bounds: Integers) -> float:
        """Return the risk of the intervals between some bounds."""
        return self.whole - _explained_by_each(self.at(bounds))


@kernel
def _block_ceilings(sums: Running, before: Floats) -> Floats:
    """Return the best value at the end of each dyadic block, from a last cut within the block.

    The value is stored at the block's midpoint, which no other block shares.
    """
    ceilings, size = np.empty(len(before)), 2
    while size < len(before):
        for stop in range(size, len(before), size):
            best = -np.inf
            for start in range(stop - size, stop):
                best = max(best, before[start] + _explained(sums, start, stop))
            ceilings[stop - size // 2] = best
        size *= 2
    return ceilings


@subroutine(inline="always")
def _extend_run(
    sums: Running,
    before: Floats,
    ceilings: Floats,
    choices: Integers,
    margin: float,
    after: Floats,
    last_cut: Integers,
    first: int,
) -> None:
    """Add a segment that ends at each of a run of bounds, and starts at one of its choices.

    An extra cut at the end of a block can only explain more. That caps every start in the block
    at once, so most blocks are passed over whole.
    """
    start = 0
    for stop in range(first, min(first + _ENDS_A_CALL, len(after))):
        end = choices[stop]
        best = before[start] + _explained(sums, start, stop) if end else -np.inf
        size = end & -end
        while end:
            if size == 1:
                value = before[end - 1] + _explained(sums, end - 1, stop)
                if value > best + margin:
                    best, start = value, end - 1
            elif ceilings[end - size // 2] + _explained(sums, end, stop) > best + margin:
                size //= 2
                continue
            end -= size
            size = end & -end
        after[stop], last_cut[stop] = best, start


@kernel
def _extend(sums: Running, layer: tuple, first: int) -> None:
    """Compile ``_extend_run`` apart for squared error, whose loop is quicker without a call."""
    before, ceilings, choices, margin, after, last_cut = layer
    if sums[2] == SQUARED:
        squared = sums[0], sums[1], np.int64(SQUARED), 0.0
        _extend_run(squared, before, ceilings, choices, margin, after, last_cut, first)
    else:
        _extend_run(sums, before, ceilings, choices, margin, after, last_cut, first)


def mean_divisions(
    sums: Sums, bounds: Integers, min_leaf: int, leaves: int, clock: Clock
) -> list[Integers]:
    """Do as ``best_divisions``, for leaves that predict their means."""
    running, sizes = sums.at(bounds), sums.before(bounds)
    choices = np.searchsorted(sizes, sizes - min_leaf, side="right")
    after, last_cuts, risks = np.where(bounds == 0, 0.0, -np.inf), [], []

    def extend(arguments: tuple, first: int) -> None:
        clock.check()
        _extend(running, arguments, first)

    for _ in range(min(leaves, len(bounds) - 1)):
        before, after = after, np.empty(len(bounds))
        last_cuts.append(np.empty(len(bounds), dtype=np.int32))
        ceilings = _block_ceilings(running, before)
        arguments = before, ceilings, choices, sums.margin, after, last_cuts[-1]
        run_all(partial(extend, arguments), range(0, len(bounds), _ENDS_A_CALL))
        risks.append(sums.whole - after[-1])
    return _traced(bounds, last_cuts, np.array(risks))


def _polynomial_layers(
    problem: Problem, cost: PolynomialCost, bounds: Integers, clock: Clock
) -> tuple[list, Floats]:
    """Return each size's last cut before each bound and its least risk, trying every segment."""
    least = np.full((min(problem.leaves, len(bounds) - 1) + 1, len(bounds)), np.inf)
    least[0, 0], last_cuts = 0.0, np.zeros(least.shape, dtype=np.int32)
    margin = _ROUNDING * cost.risk(problem.rows)
    sizes = bounds if (before := cost.sizes_before(problem.rows)) is None else before[bounds]
    for start, row in enumerate(bounds[:-1]):
        clock.check()
        first = np.searchsorted(sizes, sizes[start] + problem.min_leaf)
        risks = cost.prefix_risks(problem.rows[row:])[bounds[first:] - row - 1]
        totals = least[:-1, start, np.newaxis] + risks
        better = totals < least[1:, first:] - margin
        np.copyto(least[1:, first:], totals, where=better)
        np.copyto(last_cuts[1:, first:], start, where=better)
    return list(last_cuts[1:]), least[1:, -1]


def best_divisions(problem: Problem, bounds: Integers, clock: Clock) -> list[Integers]:
    """Return the best bounds for at most 1, 2, ... leaves, from among those given.

    A bound counts the sorted rows on its left. The first is 0, and the last counts them all.
    """
    if isinstance(problem.cost, PolynomialCost):
        return _traced(bounds, *_polynomial_layers(problem, problem.cost, bounds, clock))
    return mean_divisions(Sums.of(problem), bounds, problem.min_leaf, problem.leaves, clock)


def _traced(bounds: Integers, last_cuts: list, risks: Floats) -> list[Integers]:
    """Follow each size's last cuts back. A size that gains nothing keeps the bounds before it."""
    divisions, least = [], np.inf
    for size, risk in enumerate(risks):
        if size == 0 or risk + _ROUNDING * risks[0] < least:
            least, path = risk, [len(bounds) - 1]
            for last_cut in last_cuts[size:0:-1]:
                path.append(last_cut[path[-1]])
            division = bounds[[0, *path[::-1]]]
        divisions.append(division)
    return divisions


def candidate_bounds(problem: Problem, most: float = math.inf) -> Integers:
    """Return the bounds that part no equal values, thinned evenly to about ``most``."""
    values = problem.x[0, problem.rows]
    inner = np.flatnonzero(values[1:] != values[:-1]) + 1
    return np.concatenate([[0], inner[:: max(1, math.ceil(len(inner) / most))], [len(values)]])


def balanced(problem: Problem, bounds: Integers) -> Branch | None:
    """Return the shallowest tree whose leaves lie between the bounds."""
    if len(bounds) <= 2:
        return None
    middle = len(bounds) // 2
    sides = balanced(problem, bounds[: middle + 1]), balanced(problem, bounds[middle:])
    return join_at(problem.x, problem.order, 0, bounds[middle], *sides)


def affordable_cuts(problem: Problem, quick: bool) -> float:
    """Return the number of candidate cuts that a search will take on."""
    if not isinstance(problem.cost, PolynomialCost):
        return 5e6 / problem.leaves if quick else math.inf
    work = 5e7 if quick else 1e9
    return min(work / len(problem.rows), math.sqrt(20 * work / problem.leaves))


def best_intervals(problem: Problem, greedy: TreePartition, clock: Clock, quick: bool) -> Solution:
    """Solve on a coarse grid with the greedy tree's cuts, then on all cuts that are affordable."""

    def risks(bounds: Integers) -> Floats:
        return problem.cost.fit(problem.rows, bounds[:-1], bounds[1:])[:, 0]

    every, most = candidate_bounds(problem), affordable_cuts(problem, quick)
    best = np.append(0, np.cumsum(np.bincount(problem.cells(greedy, problem.rows))))
    floor = 0.0
    with suppress(OutOfTime):
        for cuts in sorted({min(COARSE_CUTS, most), most}) if most > problem.leaves else []:
            bounds = np.union1d(best, candidate_bounds(problem, cuts))
            best = best_divisions(problem, bounds, clock)[-1]
            if len(bounds) == len(every):
                floor = math.inf
                break
            # A tree cuts at most leaves - 1 of the grid's cells, so it has the others' risk.
            floor = np.sort(risks(bounds))[::-1][problem.leaves - 1 :].sum()
    risk = risks(best).sum()
    return Solution(risk, min(floor, risk), balanced(problem, best))
