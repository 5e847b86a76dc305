"""Intervals of k points each."""

from dataclasses import dataclass

from partreg.checks import whole_number
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.base import Rule
from partreg.rules.plug_in import interval_count
from partreg.rules.training import Training


@dataclass(frozen=True)
class KSpacing(Rule):
    """Intervals of k points, counted from the left. What remains is the last cell.

    Equal values share a cell, which may then hold more than k. With weights, a point counts as
    its weight over the mean weight.

    Parameters
    ----------
    k : int, optional
        The points in a cell. By default, the number with the least estimated squared error.
    """

    k: int | None = None

    def __post_init__(self) -> None:
        if self.k is not None:
            object.__setattr__(self, "k", whole_number("k", self.k))

    @property
    def automatic(self) -> bool:
        """Whether the size is chosen from the data."""
        return self.k is None

    def build(self, training: Training) -> IntervalPartition:
        """Close an interval at every k-th point."""
        training.require_numeric(self, single=True)
        k = self.k or -(-training.n // interval_count(training))
        return training.threshold_intervals(k)
