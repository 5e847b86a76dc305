"""Intervals of the line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.data.variables import Variable
from partreg.parallel import kernel
from partreg.partitions.base import Lattice, Partition
from partreg.partitions.labels import describe_ranges, join_conditions

_TILE = 512


@kernel
def _descend(heap: Floats, values: Floats, cell: Integers) -> None:
    """Count the edges below each value, given the edges as a complete binary search tree."""
    # Taking a tile of rows down one level at a time leaves no branch to mispredict.
    node = np.empty(_TILE, dtype=np.uint64)
    for start in range(0, len(values), _TILE):
        tile = values[start : start + _TILE]
        for i in range(len(tile)):
            node[i] = 1
        width = 1
        while width < len(heap):
            for i in range(len(tile)):
                node[i] += node[i] + np.uint64(tile[i] > heap[node[i]])
            width *= 2
        found = cell[start : start + _TILE]
        for i in range(len(tile)):
            found[i] = node[i] - np.uint64(width)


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
    def _heap(self) -> Floats:
        size = 1 << len(self.edges).bit_length()
        padded = np.full(size, np.inf)
        below = np.nextafter(self.edges, -np.inf)
        padded[1 : self.n_cells] = np.where(self.goes_right, below, self.edges)
        levels = [
            padded[size >> depth :: size >> (depth - 1)] for depth in range(1, size.bit_length())
        ]
        return np.concatenate([[np.inf], *levels])

    def locate(self, block: Floats) -> Integers:
        """Return the cells of a chunk of finite points, an array of shape (1, m)."""
        cell = np.empty(block.shape[1], dtype=np.int32)
        _descend(self._heap, block[0], cell)
        return cell

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        ends = np.concatenate([[-np.inf], self.edges, [np.inf]])
        right = np.concatenate([[False], self.goes_right, [False]])
        ranges = describe_ranges(variables[0], ends[:-1], ends[1:], right[:-1], ~right[1:])
        return [join_conditions([condition]) for condition in ranges]

    def lattice(self) -> Lattice:
        """Return the intervals as a lattice with one axis."""
        return Lattice((self.edges,), (self.breaks,), np.arange(self.n_cells)[np.newaxis])
