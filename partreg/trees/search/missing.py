"""Missing predictors as complete features, so that any tree search learns their side.

A numeric predictor with missing values becomes two features: in one they lie below every value,
and in the other above. A categorical one gains a level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.tree import TreePartition
from partreg.core.support.arrays import Floats, Integers

_MISSING_LEVEL = "(missing)"


@dataclass(frozen=True, eq=False)
class Completed:
    """Predictors with missing values, and their features.

    Attributes
    ----------
    x, features : ndarray, shapes (d, n) and (f, n)
    variables : tuple of Variable
        The name and type of each feature.
    source : ndarray of int, shape (f,)
        The predictor behind each.
    """

    x: Floats
    features: Floats
    variables: tuple[Variable, ...]
    source: Integers

    @classmethod
    def of(cls, x: Floats, variables: Sequence[Variable]) -> "Completed":
        """Return the features of some predictors."""
        found = []
        for axis, (values, variable) in enumerate(zip(x, variables, strict=True)):
            if not (missing := np.isnan(values)).any():
                found.append((values, variable, axis))
            elif variable.unordered_levels:
                wider = replace(variable, levels=(*variable.levels, _MISSING_LEVEL))
                found.append((np.where(missing, len(variable.levels), values), wider, axis))
            else:
                known = np.zeros(1) if missing.all() else values[~missing]
                # So far out, a threshold that parts off only the missing is beyond all the others.
                reach = 4 * np.ptp(known) or max(abs(known[0]), 1.0)
                for fill in known.min() - reach, known.max() + reach:
                    found.append((np.where(missing, fill, values), variable, axis))
        features, named, source = zip(*found, strict=True)
        return cls(x, np.array(features) if np.isnan(x).any() else x, named, np.array(source))

    def translate(self, tree: TreePartition, counts: Floats | None) -> TreePartition:
        """Return a tree on the features as one on the predictors, with sides for missing values.

        Where no row of a node lacked the predictor, a missing value goes to the larger side.
        """
        cell = tree.assign_finite(self.features)
        axis = np.where(tree.axis < 0, tree.axis, self.source[tree.axis.clip(0)])
        tree = tree.with_larger_sides(np.bincount(cell, counts, tree.n_cells))
        goes_left, learnt = tree.missing_left.copy(), tree.missing_learnt.copy()
        threshold = tree.threshold.copy()
        for predictor, values in enumerate(self.x):
            missing = np.isnan(values)
            if missing.any() and (splits := axis == predictor).any():
                lacking = tree.below_each_node(np.bincount(cell[missing], minlength=tree.n_cells))
                learnt |= (seen := splits & (lacking > 0))
                goes_left[seen] = lacking[tree.left[seen]] > 0
                threshold[splits & (threshold < np.nanmin(values))] = -np.inf
                threshold[splits & (threshold >= np.nanmax(values))] = np.inf
        sides: dict[str, Any] = {"missing_left": goes_left, "missing_learnt": learnt}
        return replace(tree, dimension=len(self.x), axis=axis, threshold=threshold, **sides)
