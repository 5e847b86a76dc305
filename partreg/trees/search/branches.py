"""Trees of axis-parallel splits as nested tuples, which a search can graft freely."""

from typing import NamedTuple

import numpy as np

from partreg.core.moments.atoms import midpoints
from partreg.core.partitions.tree import LEAF, TreePartition
from partreg.core.support.arrays import Floats, Integers


class Branch(NamedTuple):
    """A split and all that is below it. A leaf is None."""

    axis: int
    threshold: float
    left: "Branch | None"
    right: "Branch | None"
    leaves: int
    height: int


def join(axis: int, threshold: float, left: Branch | None, right: Branch | None) -> Branch:
    """Return a split with these two sides."""
    leaves = sum(side.leaves if side else 1 for side in (left, right))
    height = max(side.height if side else 0 for side in (left, right))
    return Branch(axis, threshold, left, right, leaves, height + 1)


def join_at(x: Floats, order: Integers, axis: int, cut: int, *sides: Branch | None) -> Branch:
    """Return the split that has the first ``cut`` rows along an axis on its left."""
    return join(axis, float(midpoints(*x[axis, order[axis, cut - 1 : cut + 1]])), *sides)


def nested(tree: TreePartition) -> Branch | None:
    """Return a partition's root."""
    below: dict[int, Branch] = {}
    for node in np.flatnonzero(tree.axis != LEAF)[::-1].tolist():
        sides = below.get(node + 1), below.get(tree.right.item(node))
        below[node] = join(tree.axis.item(node), tree.threshold.item(node), *sides)
    return below.get(0)


def flattened(root: Branch | None, dimension: int) -> TreePartition:
    """Return the partition that a root stands for."""
    queue, nodes = [root], []
    for branch in queue:
        if branch is None:
            nodes.append((LEAF, np.nan, -1, -1))
        else:
            nodes.append((branch.axis, branch.threshold, len(queue), len(queue) + 1))
            queue += (branch.left, branch.right)
    axis, threshold, left, right = zip(*nodes, strict=True)
    return TreePartition.from_nodes(dimension, axis, threshold, left, right)[0]
