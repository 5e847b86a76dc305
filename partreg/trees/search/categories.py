"""Splits of a categorical predictor.

The best division of levels into two sets parts low means from high ones. Once a node's levels
are in order of their means, it is cut like any other axis.
"""

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine
from partreg.trees.search.mean_cost import summarise


@subroutine
def level_runs(levels: Floats, rows: Integers) -> Integers:
    """Return where each run of rows with equal levels starts, and where the last one ends."""
    bounds, runs = np.zeros(len(rows) + 1, dtype=np.uint32), 0
    for i in range(1, len(rows) + 1):
        if i == len(rows) or levels[rows[i]] != levels[rows[i - 1]]:
            runs += 1
            bounds[runs] = i
    return bounds[: runs + 1]


@subroutine
def rearrange(node: Integers, bounds: Integers, scores: Floats) -> None:
    """Put runs of rows in order of their scores, in place."""
    rows, filled = node.copy(), 0
    for lowest in np.argsort(scores, kind="mergesort"):
        for row in rows[bounds[lowest] : bounds[lowest + 1]]:
            node[filled] = row
            filled += 1


@kernel
def order_levels(
    y: Floats, weights: Floats, levels: Floats, order: Integers, starts: Integers, stops: Integers
) -> None:
    """Rearrange each node's runs of equal levels, in place, by their mean of y."""
    for k in range(len(starts)):
        rows = order[starts[k] : stops[k]]
        bounds = level_runs(levels, rows)
        means = np.empty(len(bounds) - 1)
        for run in range(len(means)):
            # Rounded, so that the last bits cannot order equal means.
            means[run] = np.rint(
                summarise(y, weights, rows[bounds[run] : bounds[run + 1]])[1] * 2**40
            )
        rearrange(rows, bounds, means)


@kernel
def left_levels(
    x: Floats,
    counts: Floats,
    order: Integers,
    axes: Integers,
    starts: Integers,
    stops: Integers,
    cuts: Integers,
    width: int,
) -> Integers:
    """Return each split's left levels as bits. Those absent from a node join its larger side."""
    bits = np.empty((len(starts), width), dtype=np.uint8)
    for k in range(len(starts)):
        rows = order[axes[k]][starts[k] : stops[k]]
        surplus = 0.0 if len(counts) else 2.0 * cuts[k] - len(rows)
        for i in range(len(rows) if len(counts) else 0):
            surplus += counts[rows[i]] if i < cuts[k] else -counts[rows[i]]
        mostly_left = surplus >= 0
        for byte in range(width):
            bits[k, byte] = 255 * mostly_left
        for row in rows[cuts[k] :] if mostly_left else rows[: cuts[k]]:
            level = int(x[axes[k], row])
            if mostly_left:
                bits[k, level >> 3] &= 255 - (128 >> (level & 7))
            else:
                bits[k, level >> 3] |= 128 >> (level & 7)
    return bits
