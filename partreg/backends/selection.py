"""Seeded choices of rows, which do not depend on how the rows are split into parts."""

from dataclasses import dataclass, replace

import numpy as np

from partreg.data.sample import Sample
from partreg.support.arrays import Flags
from partreg.support.parallel import chunks, run_all


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows that meet every one of some conditions. ``~selection`` is the other rows.

    Attributes
    ----------
    rows : ndarray of bool, optional
        A flag for each row.
    clusters : ndarray of bool, optional
        A flag for each cluster code of the given ``way``.
    share : float
        Each row is drawn with this probability, by its position and the ``seed``.
    """

    rows: Flags | None = None
    clusters: Flags | None = None
    way: int = 0
    share: float = 1.0
    seed: int = 0
    inverted: bool = False

    @property
    def by_position(self) -> bool:
        """Whether the order of the rows matters."""
        return self.rows is not None or self.share < 1

    def __invert__(self) -> "Selection":
        return replace(self, inverted=not self.inverted)

    def flags(self, sample: Sample, start: int = 0) -> Flags:
        """Flag the selected rows of a part, whose first row has the position ``start``."""

        def drawn(rows: slice) -> Flags:
            bits = np.random.PCG64([self.seed, 4]).advance(start + rows.start)
            return np.random.Generator(bits).random(rows.stop - rows.start) < self.share

        kept = np.ones(sample.n, dtype=bool)
        if self.share < 1:
            kept = np.concatenate(run_all(drawn, chunks(sample.n)))
        if self.rows is not None:
            kept &= self.rows[start : start + sample.n]
        if self.clusters is not None and sample.clusters is not None:
            kept &= self.clusters[sample.clusters[self.way]]
        return ~kept if self.inverted else kept
