"""Choosing the exact search that suits a problem, and saying what it proved."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from partreg.core.partitions.tree import TreePartition
from partreg.core.support.arrays import Floats
from partreg.trees.search import half_spaces
from partreg.trees.search.branch_and_bound import BranchAndBound, Solution
from partreg.trees.search.branches import Branch, flattened, nested
from partreg.trees.search.clock import Clock
from partreg.trees.search.cost import TOLERANCE
from partreg.trees.search.features import restate
from partreg.trees.search.greedy import grow
from partreg.trees.search.polishing import collapsed, polished
from partreg.trees.search.problem import Problem
from partreg.trees.search.segments import best_intervals
from partreg.trees.search.tilting import tilted

_POLISHING_SHARE = 1 / 3
_AXIS_PARALLEL_SHARE = 0.7
_COLLAPSED_DEPTH = 3

# Gives the tree that a search starts from, and the problem with the limits that it must keep.
Start = Callable[[Problem], tuple[TreePartition, Problem]]


class Outcome(NamedTuple):
    """A tree, a floor for the risk of any other, and ``Restated.ranked``."""

    tree: TreePartition
    floor: float = 0.0
    proved: bool = False
    ranked: Sequence[int] = ()


def exact_search(
    problem: Problem, grids: dict[int, Floats], start: Start, clock: Clock, quick: bool
) -> Outcome:
    """Search among all splits. A quick search makes no attempt at a proof that would be slow."""
    restated = restate(problem, grids, quick)
    if quick and restated.ranked:
        # Levels ranked on all the rows would leak the held-out y into cross-validation.
        tree, limited = start(problem)
        if grids:
            tree = restated.translate(grow(replace(restated.problem, leaves=limited.leaves))[0])
        return Outcome(tree, ranked=restated.ranked)
    greedy, features = start(restated.problem)
    if len(features.x) == 1:
        best = best_intervals(features, greedy, clock, quick)
    else:
        best = (_quick_search if quick else _full_search)(features, nested(greedy), clock)
    on_features = flattened(best.branch, len(features.x))
    tree = restated.translate(on_features)
    # Rounding can move a point across a hyperplane that passes very near it.
    faithful = not problem.oblique or np.array_equal(
        tree.assign_columns(problem.x), on_features.assign_columns(features.x)
    )
    if restated.ranked:
        rivals = [] if grids else [start(problem)[0]]
        return Outcome(least_risky(problem, [tree, *rivals]), ranked=restated.ranked)
    return Outcome(tree, best.floor, best.floor >= best.risk and faithful)


def _full_search(problem: Problem, branch: Branch | None, clock: Clock) -> Solution:
    polisher = BranchAndBound(problem, clock.portion(_POLISHING_SHARE))
    for height in range(2, branch.height if branch else 0):
        branch = polished(polisher, branch, problem.order, height)
    risk = problem.risk(flattened(branch, len(problem.x)))
    return BranchAndBound(problem, clock).prove(branch, risk)


def _quick_search(problem: Problem, branch: Branch | None, clock: Clock) -> Solution:
    if problem.leaves <= 3:
        return _full_search(problem, branch, clock)
    solver = BranchAndBound(problem, clock)
    branch = collapsed(solver, branch, problem.order, _COLLAPSED_DEPTH)
    return Solution(math.inf, 0.0, polished(solver, branch, problem.order, 2))


def oblique_search(
    problem: Problem, grids: dict[int, Floats], start: Start, clock: Clock, quick: bool
) -> Outcome:
    """Search locally from the greedy and axis-parallel trees, then exactly if the rows are few."""
    greedy, limited = start(problem)
    if quick:
        return Outcome(tilted(problem, greedy, clock))
    depth = min(problem.depth, problem.leaves - 1)
    small = not grids and half_spaces.few_enough(problem.x[problem.numeric].T, depth)
    parallel = replace(limited, oblique=False)
    time = clock.portion(_AXIS_PARALLEL_SHARE / (1 + small))
    trees = [exact_search(parallel, grids, start, time, quick).tree, greedy]
    tree = least_risky(problem, [tilted(problem, tree, clock) for tree in trees])
    if not small or clock.expired:
        return Outcome(tree)
    exact = exact_search(limited, grids, start, clock, quick)
    return exact._replace(tree=least_risky(problem, [tree, exact.tree]))


def least_risky(problem: Problem, trees: list[TreePartition]) -> TreePartition:
    """Return the first of the trees that has the least risk."""
    risks = [problem.risk(tree) for tree in trees]
    ceiling = min(risks) + TOLERANCE * problem.cost.risk(problem.rows)
    return next(tree for tree, risk in zip(trees, risks, strict=True) if risk <= ceiling)
