"""The design of a fit, which is built a chunk of rows at a time and never as a whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema
from partreg.core.data.variables import Variable
from partreg.core.moments.cells import CellMoments, cell_moments
from partreg.core.moments.distributions import CellDistributions
from partreg.core.moments.grouping import group_sizes
from partreg.core.moments.missing import MissingPredictors, filled
from partreg.core.partitions.base import Partition
from partreg.core.solvers.absorber import Absorber
from partreg.core.solvers.basis import MAX_ENTRIES, Basis, TooLargeError, cell_polynomials
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.matrices import require_joint_size
from partreg.core.solvers.rows import Rows
from partreg.core.solvers.splines import splines, tensor_splines
from partreg.core.support.arrays import Floats, Integers, scattered_rows
from partreg.core.support.parallel import add_up, chunks, in_order, kernel, run_all

_EXAMPLES = 1_000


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
    counts : ndarray, shape (m,), optional
        Their copies. Weights, scores and curvatures are totals over those.
    """

    where: Any
    rows: Rows
    y: Floats
    weights: Floats
    exposure: Floats | None
    levels: Integers | None
    x: Floats
    counts: Floats | None = None

    def each(self, totals: Floats) -> Floats:
        """Return one copy's part of each row's total, such as its weight."""
        return totals if self.counts is None else totals / self.counts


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
    """Some rows, their cells, and the columns to fit.

    Attributes
    ----------
    data : Backend
    locate : callable
        Gives the cells of one part of the rows, as int32.
    moments : CellMoments
        Of the predictors and then y.
    term_basis : Basis
        The functions of x in one term.
    n_terms : int
        1 for a curve, or 2 with a treatment, which multiplies the second term's functions.
    controls : Controls
    absorber : Absorber, optional
    missing : MissingPredictors, optional
        Where predictors were missing. ``data`` holds stand-ins there.
    examples : Sample, optional
        With controls or effects, a few of the rows, to spare some checks a pass.
    """

    data: Backend
    locate: Callable[[Sample], Integers]
    moments: CellMoments
    term_basis: Basis
    n_terms: int
    controls: Controls
    absorber: Absorber | None = None
    missing: MissingPredictors | None = None
    examples: Sample | None = None

    def __post_init__(self) -> None:
        if (entries := self.basis.columns.size * len(self.controls)) > MAX_ENTRIES:
            raise TooLargeError(
                f"{self.basis.cells:,} cells with {len(self.controls):,} control columns need "
                f"{entries:,} cross-products, and the limit is {MAX_ENTRIES:,}"
            )

    @cached_property
    def basis(self) -> Basis:
        """The functions of all the terms."""
        return self.term_basis if self.n_terms == 1 else _side_by_side(self.term_basis)

    def coefficients_of(self, term: int) -> Integers:
        """Return where one term's coefficients stand among those of ``basis``."""
        if self.basis.is_spline:
            return np.arange(self.n_terms * self.term_basis.size).reshape(self.n_terms, -1)[term]
        return self.basis.columns.reshape(self.basis.cells, self.n_terms, -1)[:, term].ravel()

    @property
    def n(self) -> int:
        """The number of rows, with their copies."""
        return int(self.moments.count.sum())

    @property
    def sample(self) -> Sample:
        """The rows, for the fits that run only in memory."""
        return self.data.in_memory()

    @property
    def cell(self) -> Integers:
        """The cell of each row of ``sample``."""
        return self.locate(self.sample)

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
        return self.basis.terms == 1 and not (self.is_adjusted or self.basis.is_spline)

    @cached_property
    def arms(self) -> Integers:
        """Each cell's rows with a treatment other than 1, and other than 0, with shape (2, K)."""
        return arm_sizes(self.sample, self.cell, self.basis.cells)

    @property
    def smaller_arm(self) -> Integers:
        """Each cell's rows, or with a treatment, those of its smaller arm."""
        return self.moments.count if self.n_terms == 1 else self.arms.min(axis=0)

    @property
    def mean_y(self) -> float:
        """The weighted mean of y over all the cells."""
        return float(self.moments.mean[-1] @ self.moments.weight / self.moments.weight.sum())

    @cached_property
    def slices(self) -> list[slice]:
        """The chunks of rows."""
        entries = self.basis.columns.size * (self.basis.terms + len(self.controls))
        width = self.basis.terms + len(self.controls.spans)
        return chunks(self.sample.n, (entries + len(self.controls) ** 2) // width, width)

    def chunk(self, where: Any) -> Chunk:
        """Build the given rows."""
        sample, cell = self.sample, _part(self.cell, where)
        x = _part(sample.x, where if self.basis.terms > 1 else slice(0))
        local = self.basis.values(x, cell)
        if self.n_terms == 2:
            local[self.term_basis.terms :] *= _part(sample.treatment, where)
        if sample.controls is None:
            rows = Rows.without_controls(self.basis, cell, local, 0)
        else:
            entries = self.controls.entries(_part(sample.controls, where))
            rows = Rows(self.basis, cell, local, *entries, len(self.controls))
        weights = np.ones(len(cell)) if sample.weights is None else _part(sample.weights, where)
        levels = None if self.absorber is None else _part(self.absorber.levels, where)
        exposure, counts = _part(sample.exposure, where), _part(sample.counts, where)
        return Chunk(where, rows, _part(sample.y, where), weights, exposure, levels, x, counts)

    def total(self, function: Callable[[Chunk], tuple[Any, ...]], size: int = 0) -> tuple[Any, ...]:
        """Add up what a function returns for each chunk, item by item.

        A large ``size`` of what it returns makes the chunks larger to match.
        """

        def of_part(part: Design) -> tuple[Any, ...]:
            slices = min(part.slices, chunks(part.sample.n, size), key=len) if size else part.slices
            return add_up(in_order(lambda where: function(part.chunk(where)), slices))

        return self.data.total(lambda sample: of_part(self.part(sample)))

    def part(self, sample: Sample) -> "Design":
        """Return the design of one part of the rows, in memory."""
        data = InMemory(sample)
        return replace(self, data=data, locate=data.remember(self.locate))

    def cell_moments(
        self, function: Callable[[Chunk], list[Floats]], groups: Groups | None = None
    ) -> CellMoments:
        """Summarise, in each cell or group, the variables that a function returns for a chunk."""
        group, count = groups or (lambda chunk: chunk.rows.cell, self.basis.cells)

        def summarise(chunk: Chunk) -> tuple[CellMoments]:
            found = cell_moments(group(chunk), count, function(chunk), chunk.weights, chunk.counts)
            return (found,)

        return self.total(summarise, 7 * count)[0]

    def distributions(
        self, values: Reading | None = None, groups: Groups | None = None
    ) -> CellDistributions:
        """Return the distribution of y, or of a function of the rows, in each cell or group."""

        def read(sample: Sample) -> tuple[Integers, Floats]:
            part = self.part(sample)
            group = part.cell if groups is None else part.per_row(groups[0]).astype(np.int32)
            return group, sample.y if values is None else part.per_row(values)

        return self.data.distributions(read, self.basis.cells if groups is None else groups[1])

    def with_response(self, response: Callable[[Floats, Integers], Floats]) -> "Design":
        """Return the design of cell means for a function of y and the cell."""
        locate, cells = self.locate, self.basis.cells
        data = self.data.mapped(lambda rows: replace(rows, y=response(rows.y, locate(rows))))
        (moments,) = data.total(lambda rows: (_measure(rows, locate(rows), cells),))
        basis = cell_polynomials(moments, [Variable("")] * len(self.basis.center), 0)
        return replace(self, data=data, moments=moments, term_basis=basis, n_terms=1)

    def reweighted(self, weights: Floats) -> "Design":
        """Return the rows in memory under other weights, with the same moments and absorber."""
        return replace(self, data=InMemory(replace(self.sample, weights=weights)))

    def on_rows(self, sample: Sample, cell: Integers) -> "Design":
        """Return the same columns on other rows in memory. Effects cannot be absorbed."""
        moments = _measure(sample, cell, self.basis.cells)
        return replace(self, data=InMemory(sample), locate=lambda _: cell, moments=moments)

    def per_row(self, function: Callable[[Chunk], Floats]) -> Floats:
        """Join what a function returns for each chunk into one value for each row."""
        values = np.empty(self.sample.n)

        def fill(where: slice) -> None:
            values[where] = function(self.chunk(where))

        run_all(fill, self.slices)
        return values


def arm_sizes(sample: Sample, cell: Integers, cells: int) -> Integers:
    """Count each cell's rows with a treatment other than 1, and other than 0."""
    groups = (np.where(sample.treatment != value, cell, np.int32(cells)) for value in (1, 0))
    return np.array([group_sizes(group, cells + 1, sample.counts)[:-1] for group in groups])


def _measure(sample: Sample, cell: Integers, cells: int) -> CellMoments:
    return cell_moments(cell, cells, [*sample.x, sample.y], sample.weights, sample.counts)


def _examples(sample: Sample) -> Sample:
    return sample.at(scattered_rows(sample.n, _EXAMPLES))


def _side_by_side(basis: Basis) -> Basis:
    """Return one basis that has two copies of the functions on each cell.

    Separate cells stay separate, so two terms are solved cell by cell just as one is.
    """
    owner = np.repeat([0, 1], terms := basis.terms)
    columns, pieces = np.arange(2 * basis.columns.size).reshape(basis.cells, -1), None
    if basis.is_spline:
        require_joint_size(2 * basis.size, "a spline on these cells")
        columns = np.hstack([basis.columns, basis.columns + basis.size])
        pieces = np.zeros((basis.cells, 2 * terms, 2 * terms))
        pieces[:, :terms, :terms] = pieces[:, terms:, terms:] = basis.pieces
    exponents = np.vstack([basis.exponents] * 2)
    return Basis(exponents, basis.center, basis.scale, columns.astype(np.int32), pieces, owner)


def design_on(data: Backend, partition: Partition, degrees: list[int]) -> Design:
    """Return the design of the smoothest splines on a lattice, with a degree for each axis."""
    locate, lattice = data.remember(partition.assign_rows), partition.lattice()
    assert lattice is not None
    (moments,) = data.total(lambda rows: (_measure(rows, locate(rows), partition.n_cells),))
    basis = tensor_splines(lattice, moments, degrees)
    return Design(data, locate, moments, basis, 1 + data.has("treatment"), Controls.none())


def build_design(
    schema: Schema, data: Backend, partition: Partition, degree: int, smoothness: int
) -> Design:
    """Place the rows in their cells, and lay out the columns to fit, in one pass at most."""
    locate, controls, absorber = data.remember(partition.assign_rows), Controls.none(), None
    missing = examples = None
    if partition.keeps_missing:
        rows = data.in_memory()
        x, missing = filled(rows.x, locate(rows), partition.n_cells, rows.weights, rows.counts)
        data = InMemory(replace(rows, x=x))

    def measure(sample: Sample) -> tuple[Any, ...]:
        moments = _measure(sample, locate(sample), partition.n_cells)
        if sample.controls is None:
            return (moments,)
        return moments, [_examples(sample)], *Controls.sums(schema.controls, sample)

    known = None if data.has("controls") else data.known_moments(partition)
    sums: list[Any]
    moments, *sums = [known] if known else data.total(measure)
    if not smoothness:
        basis = cell_polynomials(moments, schema.predictors.variables, degree)
    elif (lattice := partition.lattice()) is not None:
        basis = splines(lattice, moments, degree, smoothness)
    else:
        raise ValueError(
            "smoothness needs intervals or a grid (EqualCount, Edges, Cubic and the like). For "
            "other cells, use predict(new, smooth=True)"
        )
    if sums:
        examples = _examples(Sample.joined(sums[0]))
        controls = Controls.from_sums(schema.controls, *sums[1:])
        controls = controls.over_exposure(data.in_memory()) if data.has("exposure") else controls
    if data.has("effects"):
        absorber, examples = Absorber(schema.effects, data.in_memory()), _examples(data.in_memory())
    terms = 1 + data.has("treatment")
    return Design(data, locate, moments, basis, terms, controls, absorber, missing, examples)
