"""The number of leaves of an optimal tree on one axis, by cross-validation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from partreg.core.moments.atoms import midpoints
from partreg.core.support.arrays import Flags
from partreg.trees.search.clock import Clock, OutOfTime
from partreg.trees.search.folds import tied_for_least
from partreg.trees.search.monotone import isotonic_steps, thinned
from partreg.trees.search.problem import Problem
from partreg.trees.search.segments import (
    COARSE_CUTS,
    Sums,
    affordable_cuts,
    best_divisions,
    candidate_bounds,
)

# With more leaves than this, the pruned greedy tree has about the right number.
_MOST_LEAVES = 100


def cross_validated_count(
    problem: Problem, folds: Iterator[Flags], clock: Clock, trend: int = 0
) -> int | None:
    """Return the size with the least held-out loss, or None if finding it would be slow.

    With a ``trend``, the cuts are steps of each fold's isotonic fit.
    """
    cuts = min(COARSE_CUTS, affordable_cuts(problem, quick=True) / 2)
    if problem.leaves > min(_MOST_LEAVES, cuts / 4):
        return None
    cost, loss = problem.cost, np.zeros(problem.leaves)
    with suppress(OutOfTime):
        for held in folds:
            kept, tests = problem.restricted(~held), problem.restricted(held).rows
            values, test_values = problem.x[0, kept.rows], problem.x[0, tests]
            if trend:
                steps = isotonic_steps(kept, Sums.of(kept), [trend])[trend]
                candidates = thinned(steps, COARSE_CUTS)
            else:
                candidates = candidate_bounds(kept, cuts)
            divisions = best_divisions(kept, candidates, clock)
            for size, bounds in enumerate(divisions):
                edges = midpoints(values[bounds[1:-1] - 1], values[bounds[1:-1]])
                ends = np.r_[0, np.searchsorted(test_values, edges, side="right"), len(tests)]
                fits = cost.fit(kept.rows, bounds[:-1], bounds[1:])
                loss[size] += (total := cost.losses(fits, tests, ends[:-1], ends[1:]).sum())
            loss[len(divisions) :] += total
        return 1 + int(tied_for_least(loss).argmax())
    return None


def monotone_count(
    problem: Problem, trends: Sequence[int], folds: Iterator[Flags], clock: Clock
) -> int:
    """Return the number of monotone leaves, for the trend whose isotonic fit is best."""
    trend, steps = next(iter(isotonic_steps(problem, Sums.of(problem), trends).items()))
    leaves = min(problem.leaves, len(steps) - 1, _MOST_LEAVES)
    return cross_validated_count(replace(problem, leaves=leaves), folds, clock, trend) or leaves
