"""Cost-complexity pruning, with the price of a leaf chosen by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partreg.core.partitions.tree import TreePartition
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import kernel
from partreg.trees.search.cost import by_group
from partreg.trees.search.folds import tied_for_least
from partreg.trees.search.greedy import grow
from partreg.trees.search.problem import Problem

# Prices, as shares of the root's risk, from one that leaves only the root downwards.
_PRICES = 2.0 ** -np.arange(0, 50, 0.25)


def _held_out_loss(problem: Problem, held: Flags, prices: Floats) -> Floats:
    """Return the loss on the held-out rows of the other rows' tree, pruned at each price."""
    tree, fits = grow(problem.restricted(~held))
    rows: Integers = np.flatnonzero(held).astype(np.uint32)
    rows, starts, stops = by_group(rows, problem.cells(tree, rows), tree.n_cells)
    losses = problem.cost.losses(fits, rows, starts[tree.first_cell], stops[tree.last_cell])
    risks, totals = fits[:, 0].copy(), np.empty(len(prices))
    for step, price in enumerate(prices):
        _, totals[step:], leaves = _prune(tree.right, risks, losses, price)
        if leaves == tree.n_cells:
            break
    return totals


@kernel
def _prune(
    right: Integers, risks: Floats, losses: Floats, price: float
) -> tuple[Flags, float, int]:
    """Minimise risk + price * leaves. Return the splits that pay, the loss and the leaves."""
    pays, below = np.zeros(len(right), dtype=np.bool_), np.empty((len(right), 3))
    for node in range(len(right) - 1, -1, -1):
        below[node, 0], below[node, 1], below[node, 2] = risks[node] + price, losses[node], 1.0
        if right[node] >= 0 and below[node + 1, 0] + below[right[node], 0] < below[node, 0]:
            pays[node] = True
            for column in range(3):
                below[node, column] = below[node + 1, column] + below[right[node], column]
    return pays, below[0, 1], int(below[0, 2])


def cross_validated(
    problem: Problem, folds: Iterator[Flags], most_leaves: int
) -> tuple[TreePartition, float, float]:
    """Return a tree pruned at the price with the least held-out loss, that price and that loss.

    This shuffles ``problem.order``.
    """
    prices = _PRICES * problem.cost.risk(problem.rows)
    loss = np.zeros(len(prices))
    for held in folds:
        loss += _held_out_loss(problem, held, prices)
    prices = prices[: _best_step(loss) + 1]
    tree, fits = grow(replace(problem, price=prices[-1]))
    risks = fits[:, 0].copy()
    for price in prices[::-1]:
        pays, _, leaves = _prune(tree.right, risks, risks, price)
        if leaves <= most_leaves:
            break
    return tree.relinked(np.where(pays, tree.left, -1), tree.right), price, float(loss.min())


def _best_step(loss: Floats) -> int:
    """Return the middle of the first run of least losses."""
    least = tied_for_least(loss)
    first = int(least.argmax())
    return first and first + int(np.append(least[first:], False).argmin()) // 2
