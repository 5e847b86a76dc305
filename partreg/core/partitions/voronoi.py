"""Cells of the points nearest to each of a set of centres."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.moments.atoms import midpoints
from partreg.core.partitions.base import Lattice, Partition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.labels import SECONDS_A_DAY
from partreg.core.partitions.nearest import nearest
from partreg.core.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class VoronoiPartition(Partition):
    """Each point belongs to its nearest centre, and to the first of any that tie.

    Parameters
    ----------
    centers : array_like, shape (K, d)
        In the predictors' own units. In one dimension they increase, and cells are intervals.
    scale : float or array_like of shape (d,), default 1
        Differences along each axis are divided by this before distances are taken.
    risk : float, default NaN
        The mean squared distance, on that scale, from a training row to its centre.
    optimal : bool, default False
        Whether no other K centres can have a lower risk, by proof.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.VoronoiPartition([[0, 0], [1, 0], [0, 1]]).n_cells
    3
    """

    centers: Any
    scale: Any = 1.0
    risk: float = np.nan
    optimal: bool = False

    def __post_init__(self) -> None:
        centers = np.asarray(self.centers, dtype=np.float64)
        if centers.ndim != 2 or not centers.size or not np.isfinite(centers).all():
            raise ValueError("centers must be a matrix of finite numbers, with a row for each cell")
        if centers.shape[1] == 1 and (centers[1:] <= centers[:-1]).any():
            raise ValueError("centers must be strictly increasing in one dimension")
        scale = np.asarray(self.scale, dtype=np.float64)
        if scale.shape not in ((), centers.shape[1:]) or not ((scale > 0) & (scale < np.inf)).all():
            raise ValueError(f"scale must be a positive number, or one for each axis, not {scale}")
        object.__setattr__(self, "centers", centers)
        object.__setattr__(self, "scale", np.full(centers.shape[1], scale))
        super().__post_init__()

    @property
    def n_cells(self) -> int:
        """The number of cells, occupied or not."""
        return len(self.centers)

    @property
    def n_predictors(self) -> int:
        """The dimension of the space."""
        return self.centers.shape[1]

    @cached_property
    def _intervals(self) -> IntervalPartition:
        return IntervalPartition(midpoints(self.centers[:-1, 0], self.centers[1:, 0]))

    def locate(self, block: Floats) -> Integers:
        """Return the cells of a chunk of finite points, an array of shape (d, m)."""
        if self.n_predictors == 1:
            return self._intervals.locate(block)
        return nearest(block, self.centers.T, 1 / self.scale)[0]

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return each cell's interval in one dimension, and its centre beyond."""
        if self.n_predictors == 1:
            return self._intervals.describe(variables)
        numbers = [variable.kind == "number" for variable in variables]
        seconds = np.round(self.centers * SECONDS_A_DAY) / SECONDS_A_DAY
        shown = np.where(numbers, _rounded(self.centers), seconds)
        axes = [
            [f"{variable.name} = {text}" for text in variable.format(values)]
            for variable, values in zip(variables, shown.T, strict=True)
        ]
        return [f"nearest ({', '.join(center)})" for center in zip(*axes, strict=True)]

    def remarks(self) -> list[str]:
        """Return the clustering risk, and whether it is proved to be the least."""
        if np.isnan(self.risk):
            return []
        units = "" if (self.scale == 1).all() else " in standard units"
        verdict = "proved optimal" if self.optimal else "found by local search, not proved optimal"
        return [f"Clustering risk {self.risk:.4g}{units}: {verdict}."]

    def lattice(self) -> Lattice | None:
        """Return the intervals as a lattice in one dimension, and None beyond."""
        return self._intervals.lattice() if self.n_predictors == 1 else None


def _rounded(centers: Floats) -> Floats:
    """Return centres to a few digits of each axis's range, and enough to tell them apart."""
    extent = np.ptp(centers, axis=0)
    extent = np.where(extent, extent, np.abs(centers[0]) + (centers[0] == 0))
    for digits in range(3, 16):
        places = digits - np.floor(np.log10(extent)).astype(int)
        shown = np.array([[*map(round, row, places.tolist())] for row in centers.tolist()])
        if len(np.unique(shown, axis=0)) == len(centers):
            return shown
    return centers
