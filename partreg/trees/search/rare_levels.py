"""Pooling the levels of a category that have few rows each.

Among hundreds of small levels, some set always fits the noise better than any other split fits the
signal. A greedy tree would split on it first, and cross-validation would then prune it all away.
"""

from dataclasses import replace

import numpy as np

from partreg.core.partitions.tree import TreePartition
from partreg.core.support.arrays import Floats, Integers
from partreg.rules.training import TrainingSet

# A category with no more levels than this is left alone, and so is a level with this share of rows.
_FEW_LEVELS, _LARGE_SHARE = 12, 0.05


def _stand_ins(codes: Integers, levels: int, counts: Floats | None) -> Integers:
    """Return each large level itself, and one level for all the others."""
    rows = np.bincount(codes, counts, levels)
    is_rare = rows < _LARGE_SHARE * rows.sum()
    return np.where(is_rare, is_rare.argmax(), np.arange(levels))


def pooling_rare_levels(training: TrainingSet) -> tuple[TrainingSet, dict[int, Integers]]:
    """Return the rows with their rare levels pooled, and each level's stand-in, by predictor."""
    stand_ins = {
        axis: _stand_ins(training.x[axis].astype(np.intp), levels, training.counts)
        for axis, variable in enumerate(training.variables)
        if (levels := variable.unordered_levels) > _FEW_LEVELS
    }
    if not stand_ins:
        return training, stand_ins
    x = training.x.copy()
    for axis, own in stand_ins.items():
        x[axis] = own[x[axis].astype(np.intp)]
    return training.holding(replace(training.data.sample, x=x)), stand_ins


def with_pooled_levels(tree: TreePartition, stand_ins: dict[int, Integers]) -> TreePartition:
    """Return a tree in which each pooled level goes where its stand-in does."""
    if not tree.level_bits.size:
        return tree
    left = np.unpackbits(tree.level_bits.astype(np.uint8), axis=1)
    for axis, own in stand_ins.items():
        left[tree.axis == axis, : len(own)] = left[tree.axis == axis][:, own]
    return replace(tree, level_bits=np.packbits(left, axis=1))
