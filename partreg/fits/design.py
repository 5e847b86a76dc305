"""The design of a fit, which is built a chunk of rows at a time and never as a whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.data.sample import Sample
from partreg.data.schema import Schema
from partreg.data.variables import Variable
from partreg.fits.absorber import Absorber
from partreg.fits.basis import MAX_ENTRIES, Basis, TooLargeError, cell_polynomials
from partreg.fits.controls import Controls
from partreg.fits.effects import Effects
from partreg.fits.rows import Rows
from partreg.fits.splines import splines
from partreg.moments.cells import CellMoments, cell_moments
from partreg.moments.distributions import CellDistributions
from partreg.parallel import add_up, chunks, in_order, kernel, run_all
from partreg.partitions.base import Partition


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some rows of a fit.

    Attributes
    ----------
    where : slice or ndarray of int
        Their place in the sample.
    rows : Rows
    y, weights : ndarray, shape (m,)
    exposure : ndarray, shape (m,), optional
    levels : ndarray of int32, shape (f, m), optional
        Their levels of the absorbed effects.
    x : ndarray, shape (d, m)
        The predictors, or no rows of them if the fit is constant in each cell.
    """

    where: Any
    rows: Rows
    y: Floats
    weights: Floats
    exposure: Floats | None
    levels: Integers | None
    x: Floats


Reading = Callable[[Chunk], Floats]
# A function that numbers a chunk's rows by group, as int32, and the number of groups.
Groups = tuple[Callable[[Chunk], Any], int]


@kernel
def _gather(values: Floats, rows: Integers, out: Floats) -> None:
    """Do what ``take`` does, with more reads in flight: twice as fast from main memory."""
    for j in range(len(values)):
        for i in range(len(rows)):
            out[j, i] = values[j, np.uint64(rows[i])]


def _part(array: Any, where: Any) -> Any:
    if array is None:
        return None
    if isinstance(where, slice):
        return array[..., where]
    if array.dtype != np.float64:
        return array.take(where, axis=-1)
    out = np.empty((*array.shape[:-1], len(where)))
    _gather(np.atleast_2d(array), where, np.atleast_2d(out))
    return out


@dataclass(frozen=True, eq=False)
class Design:
    """A sample, its cells, and the columns to fit.

    Attributes
    ----------
    sample : Sample
    cell : ndarray of int32, shape (n,)
    moments : CellMoments
        Of the predictors and then y.
    basis : Basis
    controls : Controls
    absorber : Absorber, optional
    """

    sample: Sample
    cell: Integers
    moments: CellMoments
    basis: Basis
    controls: Controls
    absorber: Absorber | None = None

    def __post_init__(self) -> None:
        if (entries := self.basis.columns.size * len(self.controls)) > MAX_ENTRIES:
            raise TooLargeError(
                f"{self.basis.cells:,} cells with {len(self.controls):,} control columns need "
                f"{entries:,} cross-products, and the limit is {MAX_ENTRIES:,}"
            )

    @property
    def size(self) -> int:
        """The number of coefficients, apart from absorbed effects."""
        return self.basis.size + len(self.controls)

    @property
    def is_adjusted(self) -> bool:
        """Whether there are controls or absorbed effects."""
        return bool(len(self.controls)) or self.absorber is not None

    @property
    def is_cell_means(self) -> bool:
        """Whether the only columns are the cells' indicators."""
        return self.basis.terms == 1 and not self.is_adjusted

    @property
    def mean_y(self) -> float:
        """The weighted mean of y over all the cells."""
        return float(self.moments.mean[-1] @ self.moments.weight / self.moments.weight.sum())

    @cached_property
    def slices(self) -> list[slice]:
        """The chunks of rows."""
        entries = self.basis.columns.size * (self.basis.terms + len(self.controls))
        effects = 0 if self.absorber is None else len(self.absorber.effects)
        width = self.basis.terms + len(self.controls.spans)
        return chunks(self.sample.n, (entries + len(self.controls) ** 2) // width + effects, width)

    def chunk(self, where: Any) -> Chunk:
        """Build the given rows."""
        sample, cell = self.sample, _part(self.cell, where)
        x = _part(sample.x, where if self.basis.terms > 1 else slice(0))
        local = self.basis.values(x, cell)
        if sample.controls is None:
            rows = Rows.without_controls(self.basis, cell, local, 0)
        else:
            entries = self.controls.entries(_part(sample.controls, where))
            rows = Rows(self.basis, cell, local, *entries, len(self.controls))
        weights = np.ones(len(cell)) if sample.weights is None else _part(sample.weights, where)
        levels = None if self.absorber is None else _part(self.absorber.levels, where)
        exposure = _part(sample.exposure, where)
        return Chunk(where, rows, _part(sample.y, where), weights, exposure, levels, x)

    def total(self, function: Callable[[Chunk], tuple[Any, ...]], size: int = 0) -> tuple[Any, ...]:
        """Add up what a function returns for each chunk, item by item.

        A large ``size`` of what it returns makes the chunks larger to match.
        """
        slices = min(self.slices, chunks(self.sample.n, size), key=len) if size else self.slices
        return add_up(in_order(lambda where: function(self.chunk(where)), slices))

    def over_parts(self, function: Callable[["Design"], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up what a function returns for each part of the rows. In memory they are one part."""
        return function(self)

    def cell_moments(
        self, function: Callable[[Chunk], list[Floats]], groups: Groups | None = None
    ) -> CellMoments:
        """Summarise, in each cell or group, the variables that a function returns for a chunk."""
        group, count = groups or (lambda chunk: chunk.rows.cell, self.basis.cells)

        def summarise(chunk: Chunk) -> tuple[CellMoments]:
            return (cell_moments(group(chunk), count, function(chunk), chunk.weights),)

        return self.total(summarise, 7 * count)[0]

    def distributions(
        self, values: Reading | None = None, groups: Groups | None = None
    ) -> CellDistributions:
        """Return the distribution of y, or of a function of the rows, in each cell or group."""
        found = self.sample.y if values is None else self.per_row(values)
        group, count = self.cell, self.moments.count
        if groups is not None:
            group = self.per_row(groups[0]).astype(np.int32)
            count = np.bincount(group, None, groups[1])
        return CellDistributions.of(group, count, found, self.sample.weights)

    def with_response(self, response: Callable[[Floats, Integers], Floats]) -> "Design":
        """Return the design of cell means for a function of y and the cell."""
        sample = replace(self.sample, y=response(self.sample.y, self.cell))
        moments = cell_moments(self.cell, self.basis.cells, [*sample.x, sample.y], sample.weights)
        basis = cell_polynomials(moments, [Variable("")] * len(sample.x), 0)
        return replace(self, sample=sample, moments=moments, basis=basis)

    def per_row(self, function: Callable[[Chunk], Floats]) -> Floats:
        """Join what a function returns for each chunk into one value for each row."""
        values = np.empty(self.sample.n)

        def fill(where: slice) -> None:
            values[where] = function(self.chunk(where))

        run_all(fill, self.slices)
        return values


def make_basis(
    partition: Partition, moments: CellMoments, schema: Schema, degree: int, smoothness: int
) -> Basis:
    """Return polynomials in each cell, or splines if ``smoothness`` is positive."""
    if not smoothness:
        return cell_polynomials(moments, schema.predictors.variables, degree)
    lattice = partition.lattice()
    if lattice is None:
        raise ValueError(
            "smoothness needs intervals or a grid (EqualCount, Edges, Cubic and the like). For "
            "other cells, use predict(new, smooth=True)"
        )
    return splines(lattice, moments, degree, smoothness)


def measure_cells(partition: Partition, sample: Sample) -> tuple[Integers, CellMoments]:
    """Return each row's cell, and each cell's moments of the predictors and then y."""
    cell = partition.assign_finite(sample.x)
    return cell, cell_moments(cell, partition.n_cells, [*sample.x, sample.y], sample.weights)


def build_design(
    schema: Schema, sample: Sample, partition: Partition, degree: int, smoothness: int
) -> Design:
    """Place a sample in its cells, and lay out the columns to fit."""
    cell, moments = measure_cells(partition, sample)
    basis = make_basis(partition, moments, schema, degree, smoothness)
    absorber = None
    if sample.effects is not None:
        effects = Effects.of(schema.effects, sample.effects)
        absorber = Absorber(effects, effects.levels(sample.effects), sample.weights)
    return Design(sample, cell, moments, basis, Controls.of(schema.controls, sample), absorber)
