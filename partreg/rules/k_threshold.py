"""Intervals that close when a sum of weights of y reaches a threshold."""

from dataclasses import dataclass, replace

from partreg.checks import positive_number
from partreg.moments.atoms import atoms_of
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.base import Rule
from partreg.rules.plug_in import interval_count
from partreg.rules.thresholds import threshold_intervals
from partreg.rules.training import TrainingSet
from partreg.rules.y_weights import WeightFunction, check_weight_function, row_masses


@dataclass(frozen=True)
class KThreshold(Rule):
    """Intervals that close, from the left, at the first x where the sum of weight(y) reaches k.

    What remains is the last cell. Since y only says when to stop, intervals for the cell means
    need no sample split.

    Parameters
    ----------
    k : float, optional
        The threshold. By default, the total weight over the automatic number of intervals.
    weight : callable, optional
        A positive function of y. The default is 1, which gives ``KSpacing``. The model's
        weights, scaled to a mean of 1, multiply it.
    """

    k: float | None = None
    weight: WeightFunction | None = None

    def __post_init__(self) -> None:
        check_weight_function(self.weight)
        if self.k is not None:
            positive_number("k", self.k)

    @property
    def automatic(self) -> bool:
        """Whether the size is chosen from the data."""
        return self.k is None

    def build(self, training: TrainingSet) -> IntervalPartition:
        """Close an interval each time that its sum reaches the threshold."""
        training.require_numeric(self, single=True)
        # A copy frees the distribution that the automatic size sorts out, where another is needed.
        cells = 0 if self.k else interval_count(replace(training) if self.weight else training)
        masses = row_masses(training, self.weight)
        atoms = training.atoms if masses is training.weights else atoms_of(training.x[0], masses)
        del masses
        k = self.k * training.portion if self.k else atoms.cumulative[-1] / cells
        return threshold_intervals(atoms, k)
