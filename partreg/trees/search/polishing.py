"""Improving a tree by solving small parts of it exactly."""

from contextlib import suppress
from dataclasses import replace

from partreg.core.support.arrays import Integers
from partreg.trees.search.branch_and_bound import BranchAndBound
from partreg.trees.search.branches import Branch, flattened, join
from partreg.trees.search.clock import OutOfTime

# A larger subtree is not going to lose to one with four leaves.
_MOST_COLLAPSED = 64


def polished(
    solver: BranchAndBound, branch: Branch | None, order: Integers, height: int
) -> Branch | None:
    """Replace each subtree of at most this height by the best of its size, as time allows."""
    if branch is None or solver.clock.expired:
        return branch
    if branch.height <= height:
        with suppress(OutOfTime):
            return solver.solve(order, branch.leaves, height, 0.0).branch
        return branch
    sides = [polished(solver, *side, height) for side in _sides(solver, branch, order)]
    return join(branch.axis, branch.threshold, *sides)


def collapsed(
    solver: BranchAndBound, branch: Branch | None, order: Integers, depth: int
) -> Branch | None:
    """Replace subtrees near the root by optimal ones of depth two, if the leaves saved pay.

    Greedy growth stumbles on an interaction with no main effects only after some wasted splits.
    """
    if branch is None or branch.height <= 2 or depth == 0:
        return branch
    if branch.leaves <= _MOST_COLLAPSED:
        part = replace(solver.problem, order=order, leaves=4, depth=2)
        to_beat = part.risk(flattened(branch, len(order))) + part.price * (branch.leaves - 4)
        found = BranchAndBound(part, solver.clock).prove(branch, to_beat).branch
        if found is not branch:
            return found
    sides = [collapsed(solver, *side, depth - 1) for side in _sides(solver, branch, order)]
    return join(branch.axis, branch.threshold, *sides)


def _sides(
    solver: BranchAndBound, branch: Branch, order: Integers
) -> list[tuple[Branch | None, Integers]]:
    values = solver.problem.x[branch.axis, order[branch.axis]]
    left, right = solver.sides(order, branch.axis, int((values <= branch.threshold).sum()))
    return [(branch.left, left), (branch.right, right)]
