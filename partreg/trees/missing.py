"""Running a rule, which sees only finite values, on rows with missing predictors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from partreg.core.backends.selection import Selection
from partreg.core.partitions.base import Partition
from partreg.core.partitions.missing import WithMissingCell
from partreg.core.partitions.tree import TreePartition
from partreg.rules.base import Rule
from partreg.rules.training import Training, UnsupportedError
from partreg.trees.search.missing import Completed


def without_missing(
    rule: Rule, training: Training, any_missing: bool
) -> tuple[Training, Callable[[Partition], Partition]]:
    """Return rows for the rule to see, and what gives missing values a place in its cells.

    ``any_missing`` says whether the model's rows have a missing value, though these may have none.
    """
    sample, variables = training.data.in_memory("missing='keep'"), training.variables
    learns_sides = len(variables) > 1 and rule.traits().keeps_missing
    if not (any_missing or learns_sides):
        return training, lambda partition: partition
    if len(variables) == 1:
        if not (present := ~np.isnan(sample.x[0])).any():
            raise ValueError(f"{variables[0].name} is missing in every row that chooses the cells")
        return training.holding(training.data.collect(Selection(present))), WithMissingCell
    if not learns_sides:
        raise UnsupportedError(
            f"{type(rule).__name__} has no cell for a row that lacks one of several predictors. "
            "With missing='keep', use Tree or OptimalTree"
        )
    if any_missing and (training.degree or getattr(rule, "oblique", False)):
        raise ValueError(
            "oblique splits and degree= combine the predictors, so they need them all. Leave "
            "those options out, or use missing='drop'"
        )
    completed = Completed.of(sample.x, variables)

    def translate(tree: Partition) -> Partition:
        assert isinstance(tree, TreePartition)
        return completed.translate(tree, sample.counts)

    restated = replace(training, variables=completed.variables)
    return restated.holding(replace(sample, x=completed.features)), translate
