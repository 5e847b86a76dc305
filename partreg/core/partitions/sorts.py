"""Intervals of the line whose edges differ from period to period."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.base import Partition, light_chunks
from partreg.core.support.arrays import Flags, Floats, Integers, read_only
from partreg.core.support.parallel import kernel, run_all

NO_CURVE = (
    "with within=, the cells differ from period to period and trace no one curve in x. Use cells, "
    "spread() or fit_polynomial(), or fit without within="
)
_TILE = 512


@kernel
def _search(
    edges: Floats, width: int, stride: int, period: Integers, x: Floats, out: Integers
) -> None:
    """Count the edges below each x among its period's, plus ``stride`` for each earlier period."""
    # Taking a tile of rows through one step at a time leaves no branch to mispredict.
    below = np.empty(_TILE, dtype=np.uint64)
    for start in range(0, len(x), _TILE):
        tile, own, found = x[start : start + _TILE], period[start : start + _TILE], out[start:]
        for i in range(len(tile)):
            below[i] = own[i] * width
        step = np.uint64(width >> 1)
        while step:
            for i in range(len(tile)):
                below[i] += step * np.uint64(tile[i] > edges[below[i] + step])
            step >>= np.uint64(1)
        for i in range(len(tile)):
            found[i] = np.int64(below[i]) + own[i] * (stride - width)


@dataclass(frozen=True, eq=False)
class SortPartition(Partition):
    """The same number of right-closed intervals in each of T periods.

    Parameters
    ----------
    edges : ndarray, shape (T, K - 1)
        Each period's cut points, repeated where it leaves a cell empty.
    formed : ndarray of bool, shape (T,)
        The periods that had rows to take edges from.
    """

    edges: Floats
    formed: Flags

    @property
    def n_cells(self) -> int:
        """The number of cells, occupied or not."""
        return self.edges.shape[1] + 1

    @property
    def n_predictors(self) -> int:
        """The dimension of the space."""
        return 1

    def locate(self, block: Floats) -> Integers:
        """Refuse, as x alone does not place a point."""
        raise ValueError(NO_CURVE)

    @cached_property
    def _padded(self) -> Floats:
        """The edges from column 1 on, in rows whose length is a power of two."""
        padded = np.full((len(self.edges), 1 << (self.n_cells - 1).bit_length()), np.inf)
        padded[:, 1 : self.n_cells] = self.edges
        return padded

    def assign_within(self, x: Floats, period: Integers, *, apart: bool = False) -> Integers:
        """Return the cells of values in int32 periods. If ``apart``, each period numbers on."""
        cell, x = np.empty(len(x), dtype=np.int32), read_only(x)
        table = self._padded.ravel(), self._padded.shape[1], self.n_cells * apart
        run_all(lambda r: _search(*table, period[r], x[r], cell[r]), light_chunks(len(x), 1))
        return cell

    def assign_rows(self, sample: Any) -> Integers:
        """Return the cell of each row of a sample."""
        return self.assign_within(sample.x[0], sample.within)

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        digits = max(len(str(self.n_cells)) - 2, 1)
        ends = [f"{share:.7g}%" for share in np.linspace(0, 100, self.n_cells + 1).round(digits)]
        return [f"{variables[0].name}: {low} to {high}" for low, high in pairwise(ends)]

    def remarks(self) -> list[str]:
        """Return sentences about this partition for the summary."""
        edges = self.edges[self.formed]
        # Infinite edges are those of a period with one value, which the fit leaves out.
        thin = (edges[:, 1:] == edges[:, :-1]).any(axis=1) & np.isfinite(edges).all(axis=1)
        if not thin.any():
            return []
        return [
            f"Periods with too few distinct values to fill every cell: {thin.sum():,}. "
            "Their lowest go to the first cell and their highest to the last."
        ]
