"""The tree of least risk on numeric axes, within limits on leaves, depth and leaf size."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import run_all
from partreg.trees.search import depth_two, histograms
from partreg.trees.search.branches import Branch, join_at
from partreg.trees.search.clock import Clock, OutOfTime
from partreg.trees.search.cost import TOLERANCE
from partreg.trees.search.depth_two import BEST_AXIS, BEST_RISK, SOLVED_FLOOR
from partreg.trees.search.frontier import (
    AXIS,
    CUT,
    FLOOR,
    SHARE,
    lowest,
    open_ranges,
    put_halves,
)
from partreg.trees.search.ordering import divided
from partreg.trees.search.problem import Problem

# The root solves this many cuts at a time, on threads.
_ROOT_BATCH = 4
_MOST_REMEMBERED = 200_000
# Histograms beat bisection unless a node has few rows for its bins.
_BIN_PAIRS_A_ROW = 8
# A deep search has _PATIENCE of the time to raise its lower bound to _PROMISING of the risk. If it
# fails, subtrees are too slow to solve exactly, and are solved to each gap of _SLACKS in turn.
_PATIENCE, _PROMISING = 0.3, 0.4
_SLACKS = (0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1, 0.0)


class Solution(NamedTuple):
    """A tree, its risk, and a lower bound on any other's. That of a subtree ignores min_leaf."""

    risk: float
    floor: float
    branch: Branch | None


class BranchAndBound:
    """Solves the nodes of one problem, each given as its rows sorted along every axis."""

    def __init__(self, problem: Problem, clock: Clock) -> None:
        self.problem, self.clock = problem, clock
        self.remembered: dict[tuple[bytes, int, int, float], Solution] = {}

    def prove(self, branch: Branch | None, risk: float) -> Solution:
        """Improve on a tree until it is optimal or time is up. The floor respects ``min_leaf``."""
        order, best = self.problem.order, Solution(risk, 0.0, branch)
        leaves, depth = _tightened(self.problem.leaves, self.problem.depth, order.shape[1])
        if depth < 2:
            best = self.solve(order, leaves, depth, 0.0)
            return best._replace(floor=best.risk)
        if depth == 2 and self._suits_histograms(order):
            with suppress(OutOfTime):
                found = self.solve(order, leaves, depth, 0.0)
                if found.risk < risk - TOLERANCE * self.problem.cost.risk(order[0]):
                    best = found
                return best._replace(floor=best.risk)
            return best
        clock = self.clock
        if depth > 3:
            self.clock = clock.portion(_PATIENCE)
        for slack in (0.0, *_SLACKS):
            with suppress(OutOfTime):
                for found in self._bisect(order, leaves, depth, slack, best, root=True):
                    best = found._replace(floor=min(max(found.floor, best.floor), found.risk))
                    clock.report(1 - best.floor / best.risk if best.risk else 0.0)
                    if best.floor > _PROMISING * best.risk:
                        self.clock = clock
            if best.floor >= best.risk or clock.expired:
                break
            self.clock = clock
        return best

    def solve(self, order: Integers, leaves: int, depth: int, slack: float) -> Solution:
        """Return a subtree whose risk is within the share ``slack`` of the least."""
        leaves, depth = _tightened(leaves, depth, order.shape[1])
        fit = self.problem.cost.fit_one(order[0])
        best = Solution(fit[0, 0], fit[0, 0], None)
        if depth == 0 or best.risk == 0:
            return best
        if depth == 1:
            return self._stump(order, fit)
        key = hashlib.blake2b(order[0].data, digest_size=16).digest(), leaves, depth, slack
        if known := self.remembered.get(key):
            return known
        if depth == 2 and self.problem.cost.is_squared_mean:
            best = self._depth_two(order, leaves, slack, best.risk)
        else:
            for found in self._bisect(order, leaves, depth, slack, best, root=False):
                best = found
        if len(self.remembered) > _MOST_REMEMBERED:
            self.remembered.clear()
        self.remembered[key] = best
        return best

    def _bisect(
        self, order: Integers, leaves: int, depth: int, slack: float, best: Solution, root: bool
    ) -> Iterator[Solution]:
        """Yield ever better solutions, until no open range can beat the last by ``slack``."""
        x, margin = self.problem.x, TOLERANCE * self.problem.cost.risk(order[0])
        table, size = open_ranges(order, x, leaves, min(2 ** (depth - 1), leaves))
        solve = partial(self._split, order, leaves, depth, slack * (depth - 2) / (depth - 1))
        solved_floor = np.inf
        while True:
            floor = min(lowest(table, size), solved_floor)
            yield best._replace(floor=floor if floor < best.risk - margin else best.risk)
            batch: list[Floats] = []
            ceiling = best.risk * (1 - slack) - margin
            while len(batch) < (_ROOT_BATCH if root else 1) and lowest(table, size) < ceiling:
                size -= 1
                batch.append(table[size].copy())
            if not batch:
                return
            if not all(solved := run_all(solve, batch)):
                raise OutOfTime
            for entry, (left, right) in zip(batch, solved, strict=True):
                # An exact search at the root bounds only trees that respect min_leaf. For a solved
                # cut those are no better than ``best``, so the cut need not lower the floor.
                if slack or not root:
                    solved_floor = min(solved_floor, max(left.floor + right.floor, entry[FLOOR]))
                if left.risk + right.risk < best.risk - margin:
                    axis, cut = int(entry[AXIS]), int(entry[CUT])
                    branch = join_at(x, order, axis, cut, left.branch, right.branch)
                    best = Solution(left.risk + right.risk, 0.0, branch)
                table, size = put_halves(table, size, entry, left.floor, right.floor, order, x)

    def _split(
        self, order: Integers, leaves: int, depth: int, slack: float, entry: Floats
    ) -> list[Solution]:
        """Solve both sides of a range's middle cut. A side that is too small has infinite risk.

        Out of time, it returns nothing. Raising would leave the other threads running.
        """
        with suppress(OutOfTime):
            self.clock.check()
            sides, share = self.sides(order, int(entry[AXIS]), int(entry[CUT])), int(entry[SHARE])
            solutions = []
            for side, allowed in zip(sides, (share, leaves - share), strict=True):
                found = self.solve(side, allowed, depth - 1, slack)
                small = self.problem.cost.size(side[0]) < self.problem.min_leaf
                solutions.append(found._replace(risk=np.inf) if small else found)
            return solutions
        return []

    def _stump(self, order: Integers, fit: Floats) -> Solution:
        problem, rows, risk = self.problem, order.shape[1], fit[0, 0]
        node = order, problem.x, problem.tied, np.array([0]), np.array([rows]), fit
        gains, cuts = problem.cost.best_cuts(*node, 1)
        floor = max(risk - max(gains.max(), 0.0), 0.0)
        axis = int(np.argmax(gains >= gains.max() - TOLERANCE * risk))
        sides = order[axis, : cuts[axis, 0]], order[axis, cuts[axis, 0] :]
        if min(map(problem.cost.size, sides)) < problem.min_leaf:
            gains, cuts = problem.cost.best_cuts(*node, problem.min_leaf)
            axis = int(np.argmax(gains >= gains.max() - TOLERANCE * risk))
        if gains[axis, 0] <= TOLERANCE * risk:
            return Solution(risk, floor, None)
        branch = join_at(problem.x, order, axis, cuts[axis, 0], None, None)
        return Solution(max(risk - gains[axis, 0], 0.0), floor, branch)

    def _suits_histograms(self, order: Integers) -> bool:
        """Tell whether one sweep of histograms is the quickest way to solve depth two."""
        bins = self.problem.cost.is_squared_mean and self.problem.bins
        return bool(bins and bins[1] ** 2 <= _BIN_PAIRS_A_ROW * order.shape[1])

    def _depth_two(self, order: Integers, leaves: int, slack: float, risk: float) -> Solution:
        problem, cost = self.problem, self.problem.cost
        state, limits = np.array([risk, risk, risk, 0, 0, 0]), (leaves, problem.min_leaf)
        if problem.bins and self._suits_histograms(order):
            node = cost.y, cost.weights, cost.counts, *problem.bins, order
            step = 1 + depth_two.ENTRIES_A_CALL // order.size
            for first in range(0, len(order), step):
                self.clock.check()
                histograms.sweep(*node, first, min(first + step, len(order)), *limits, state)
        else:
            data = cost.y, cost.weights, cost.counts, problem.x, problem.tied
            arguments = data, order, *limits, slack
            (table, size), over = open_ranges(order, problem.x, leaves, 2), False
            while not over:
                self.clock.check()
                table, size, over = depth_two.advance(*arguments, table, size, state)
            state[SOLVED_FLOOR] = min(state[SOLVED_FLOOR], lowest(table, size))
        axis, share, cut = state[BEST_AXIS:].astype(int).tolist()
        branch = None
        if cut:
            left, right = self.sides(order, axis, cut)
            pairs = (left, share), (right, leaves - share)
            stumps = [self.solve(side, allowed, 1, 0.0).branch for side, allowed in pairs]
            branch = join_at(problem.x, order, axis, cut, *stumps)
        return Solution(state[BEST_RISK], state[SOLVED_FLOOR], branch)

    def sides(self, order: Integers, axis: int, cut: int) -> tuple[Integers, Integers]:
        """Return the sorted rows on each side of a cut."""
        return divided(order, axis, cut, np.empty(self.problem.x.shape[1], dtype=bool))


def _tightened(leaves: int, depth: int, rows: int) -> tuple[int, int]:
    """Return the limits that the given ones imply."""
    leaves = min(leaves, rows, 2 ** min(depth, 62))
    return leaves, min(depth, leaves - 1)
