"""Intervals of the line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.base import Lattice, Partition
from partreg.core.partitions.labels import describe_ranges, join_conditions
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import kernel

_TILE = 512
_SLOTS_PER_EDGE = 4


@kernel
def _search(
    edges: Floats,
    starts: Integers,
    low: float,
    density: float,
    reach: int,
    x: Floats,
    cell: Integers,
) -> None:
    """Count the edges below each x: those of earlier slots, then ``reach`` more by bisection."""
    # Taking a tile of rows through one step at a time leaves no branch to mispredict.
    below, last = np.empty(_TILE, dtype=np.uint64), len(starts) - 1.0
    for start in range(0, len(x), _TILE):
        tile, found = x[start : start + _TILE], cell[start : start + _TILE]
        for i in range(len(tile)):
            below[i] = starts[np.uint32(np.int32(min(max((tile[i] - low) * density, 0.0), last)))]
        step = np.uint64(reach)
        while step:
            for i in range(len(tile)):
                below[i] += step * np.uint64(tile[i] > edges[below[i] + step])
            step >>= np.uint64(1)
        for i in range(len(tile)):
            found[i] = below[i]


@dataclass(frozen=True, eq=False)
class IntervalPartition(Partition):
    """The line, cut at increasing edges.

    Parameters
    ----------
    edges : array_like, shape (K - 1,)
        The interior cut points.
    goes_right : bool or array_like of bool, default False
        Whether a value equal to an edge belongs to the cell on its right.
    breaks : bool or array_like of bool, default False
        The edges at which the curve may jump, so that no spline or smoothing crosses them.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.IntervalPartition([0.0, 10.0]).n_cells
    3
    """

    edges: Any
    goes_right: Any = False
    breaks: Any = False

    def __post_init__(self) -> None:
        edges = np.asarray(self.edges, dtype=np.float64)
        if edges.ndim != 1 or not np.isfinite(edges).all() or (edges[1:] <= edges[:-1]).any():
            raise ValueError(f"edges must be finite and strictly increasing, not {self.edges}")
        object.__setattr__(self, "edges", edges)
        for name in ("goes_right", "breaks"):
            object.__setattr__(self, name, np.full(len(edges), getattr(self, name), dtype=bool))
        super().__post_init__()

    @property
    def n_cells(self) -> int:
        """The number of cells, occupied or not."""
        return len(self.edges) + 1

    @property
    def n_predictors(self) -> int:
        """The dimension of the space."""
        return 1

    @cached_property
    def _lookup(self) -> tuple[Floats, Integers, float, float, int]:
        """Slots of equal width, which leave evenly spread edges a step or two of search."""
        with np.errstate(over="ignore"):
            edges = np.where(self.goes_right, np.nextafter(self.edges, -np.inf), self.edges)
            low, high = map(float, self.edges[[0, -1]] if len(edges) else (0, 0))
            slots = _SLOTS_PER_EDGE * len(edges) + 1
            density = slots / min(max(high - low, 1e-290), 1e290)
            slot = np.minimum(np.maximum((edges - low) * density, 0), slots - 1).astype(np.intp)
        counts = np.bincount(slot, minlength=slots)
        reach = (1 << int(counts.max()).bit_length()) // 2
        padded = np.concatenate([[-np.inf], edges, np.full(2 * reach, np.inf)])
        return padded, (np.cumsum(counts) - counts).astype(np.uint32), low, density, reach

    def locate(self, block: Floats) -> Integers:
        """Return the cells of a chunk of finite points, an array of shape (1, m)."""
        cell = np.empty(block.shape[1], dtype=np.int32)
        _search(*self._lookup, block[0], cell)
        return cell

    def conditions(self, variable: Variable) -> list[str]:
        """Return each interval as a condition, which is "" for the whole line."""
        ends = np.concatenate([[-np.inf], self.edges, [np.inf]])
        right = np.concatenate([[False], self.goes_right, [False]])
        return describe_ranges(variable, ends[:-1], ends[1:], right[:-1], ~right[1:])

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        return [join_conditions([condition]) for condition in self.conditions(variables[0])]

    def keeping_edges(self, kept: Flags) -> "IntervalPartition":
        """Return the intervals with only the flagged edges between them."""
        return IntervalPartition(self.edges[kept], self.goes_right[kept], self.breaks[kept])

    def lattice(self) -> Lattice:
        """Return the intervals as a lattice with one axis."""
        return Lattice((self.edges,), (self.breaks,), np.arange(self.n_cells)[np.newaxis])
