"""Improving a tree by solving small parts of it exactly."""

from contextlib import suppress
from dataclasses import replace

from partreg.core.support.arrays import Integers
from partreg.trees.search.branch_and_bound import Search
from partreg.trees.search.branches import Branch, flattened, join
from partreg.trees.search.clock import OutOfTime

# A larger subtree is not going to lose to one with four leaves.
_MOST_COLLAPSED = 64


def polished(search: Search, branch: Branch | None, order: Integers, height: int) -> Branch | None:
    """Replace each subtree of at most this height by the best of its size, as time allows."""
    if branch is None or search.clock.expired:
        return branch
    if branch.height <= height:
        with suppress(OutOfTime):
            return search.solve(order, branch.leaves, height, 0.0).branch
        return branch
    sides = [polished(search, *side, height) for side in _sides(search, branch, order)]
    return join(branch.axis, branch.threshold, *sides)


def collapsed(search: Search, branch: Branch | None, order: Integers, levels: int) -> Branch | None:
    """Replace subtrees near the root by two optimal levels, where the leaves saved pay for it.

    Greedy growth stumbles on an interaction with no main effects only after some wasted splits.
    """
    if branch is None or branch.height <= 2 or levels == 0:
        return branch
    if branch.leaves <= _MOST_COLLAPSED:
        part = replace(search.problem, order=order, leaves=4, depth=2)
        to_beat = part.risk(flattened(branch, len(order))) + part.price * (branch.leaves - 4)
        if (found := Search(part, search.clock).prove(branch, to_beat).branch) is not branch:
            return found
    sides = [collapsed(search, *side, levels - 1) for side in _sides(search, branch, order)]
    return join(branch.axis, branch.threshold, *sides)


def _sides(search: Search, branch: Branch, order: Integers) -> list[tuple[Branch | None, Integers]]:
    values = search.problem.x[branch.axis, order[branch.axis]]
    left, right = search.sides(order, branch.axis, int((values <= branch.threshold).sum()))
    return [(branch.left, left), (branch.right, right)]
