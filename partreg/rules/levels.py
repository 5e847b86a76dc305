"""A cell for each combination of levels."""

from dataclasses import dataclass
from math import prod

import numpy as np

from partreg.checks import within_cell_limit
from partreg.partitions.levels import LevelPartition
from partreg.rules.base import Rule
from partreg.rules.training import Training


@dataclass(frozen=True)
class Levels(Rule):
    """A cell for each combination of levels that occurs: the default for categorical predictors."""

    def build(self, training: Training) -> LevelPartition:
        """Find the combinations."""
        for variable in training.variables:
            if not variable.categorical:
                raise ValueError(
                    f"Levels needs categorical predictors. Write C({variable.name}), or use Tree"
                )
        sizes = [len(variable.levels) for variable in training.variables]
        if prod(sizes) >= 2**63:
            raise ValueError(f"the predictors have {prod(sizes):.3g} combinations; use Tree")
        partition = training.covering(LevelPartition(np.array(sizes), np.empty(0, np.int64)))
        within_cell_limit(partition.n_cells, "a cell for each combination of levels")
        return partition
