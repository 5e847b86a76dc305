"""The design's columns net of absorbed effects, without a table of all levels by all columns.

Write the indicators as D1, for the term with most levels, and D2. Taking out D1 only subtracts
each level's means, which are sparse: F for the columns X, and K for D2. That leaves
``X - D1 @ F`` to be regressed on ``Z = D2 - D1 @ K``. The columns that are fitted are then

    X - D1 @ F - [Z, -u] @ slopes

where u is each row's weight in the average effect, which the last row of ``slopes`` puts back.
F has about as many entries as X, so it is made a run of levels at a time and not kept.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from partreg.core.moments.grouping import batches
from partreg.core.solvers.absorber import Absorber, effects_at, is_nested
from partreg.core.solvers.design import Chunk, Design
from partreg.core.solvers.matrices import plus_transpose
from partreg.core.solvers.products import tabulate
from partreg.core.solvers.rows import entry_matrix
from partreg.core.solvers.tables import Table, add_products, scaled
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import add_up, in_order, in_pieces, shared_out


def _tabulated(design: Design, absorber: Absorber, *, first: bool) -> Floats:
    """Return the columns' weighted sums in each level of the first term, or of the rest."""
    levels = len(absorber.first_mass if first else absorber.rest)

    def add(runs: list[slice]) -> tuple[Floats]:
        table = np.zeros((levels, design.size))
        for chunk in map(design.chunk, runs if levels else ()):
            places = absorber.places(chunk.levels, first=first)
            tabulate(places, *chunk.rows.entries(), absorber.weights_of(chunk.where), table)
        return (table,)

    # The table may be gigabytes, and then all the chunks take turns with one.
    tasks = shared_out(design.slices, design.sample.n, levels * design.size)
    return add_up(in_order(add, tasks))[0]


def _level_sums(
    design: Design, *absorbers: Absorber
) -> tuple[list[slice], Callable[[slice], list[Table]]]:
    """Split the first term's levels into runs, and return a function that reads one.

    It gives the columns' sums in each level of the run, under each absorber's weights.
    """
    starts, order = absorbers[0].sorted_rows
    runs = batches(starts, design.slices[0].stop)
    if (len(starts) - 1) * design.size <= design.sample.n:
        # A dense table is no larger than a column, and saves gathering the rows.
        tables = [_tabulated(design, absorber, first=True) for absorber in absorbers]
        return runs, lambda run: [table[run] for table in tables]

    def read(run: slice) -> list[Table]:
        own = starts[run.start : run.stop + 1]
        rows = order[own[0] : own[-1]].astype(np.int64)
        columns = entry_matrix(*design.chunk(rows).rows.entries(), design.size)
        members = np.arange(len(rows), dtype=np.int32), (own - own[0]).astype(np.int32)
        return [sparse.csr_array((a.weights_of(rows), *members)) @ columns for a in absorbers]

    return runs, read


def _demeaned_products(design: Design, absorber: Absorber, other: Absorber) -> tuple[Floats, ...]:
    """Return products of columns that one absorber has demeaned, under the other's weights.

    They are half of what demeaning adds to the products of X, of which the other half is the
    transpose, and the products of Z with X.
    """
    runs, read = _level_sums(design, *dict.fromkeys([absorber, other]))
    size, rest, cross = design.size, len(absorber.rest), _tabulated(design, other, first=False)

    def products(some: list[slice]) -> tuple[Floats, Floats]:
        half, own = np.zeros((size, size)), cross if some[0] is runs[0] else np.zeros((rest, size))
        for run in some:
            mass, links = absorber.first_mass[run], absorber.links[run]
            if other is absorber:
                (sums,) = read(run)
                means = scaled(1 / mass, sums)
                add_products(means, sums * -0.5, half)
                add_products(-links, means, own)
                continue
            sums, other_sums = read(run)
            means, other_mass = scaled(1 / mass, sums), other.first_mass[run]
            add_products(means, scaled(other_mass / 2, means) - other_sums, half)
            if rest:
                add_products(scaled(1 / mass, links), scaled(other_mass, means) - other_sums, own)
                add_products(-other.links[run], means, own)
        return half, own

    return add_up(in_order(products, shared_out(runs, design.sample.n, (size + rest) * size)))


def _add_to(total: Floats, left: Floats, right: Floats) -> Floats:
    """Add ``left.T @ right`` to a total, without a second matrix of its size."""
    for piece in in_pieces(*total.shape):
        total[piece] += left[:, piece].T @ right
    return total


@dataclass(frozen=True, eq=False)
class Projection:
    """The regression of each column on the indicators, among effects that average 0.

    Attributes
    ----------
    design : Design
    absorber : Absorber
        With the weights of this regression, which in a GLM are the working weights.
    slopes : ndarray, shape (r, N)
        A row for each level beyond the first term's, and one for the average.
    """

    design: Design
    absorber: Absorber
    slopes: Floats

    @classmethod
    def of(cls, design: Design, absorber: Absorber, gram: Floats) -> "Projection":
        """Regress the columns, and turn their cross-products into those of the net columns."""
        squares = np.diag(gram).copy()
        half, cross = _demeaned_products(design, absorber, absorber)
        gram += plus_transpose(half)
        del half

        def in_average(chunk: Chunk) -> tuple[Floats]:
            share = effects_at(absorber.averaging, chunk.levels)
            return (chunk.rows.project(share * absorber.weights_of(chunk.where)),)

        average = np.array(design.total(in_average))
        slopes = np.vstack([absorber.solve_rest(cross, squares), average])
        _add_to(gram, np.negative(cross, out=cross), slopes[:-1])
        _add_to(gram, average, average / (absorber.averaging @ absorber.shares))
        return cls(design, absorber, slopes)

    def effects_of(self, coefficients: Floats) -> Floats:
        """Return the regression on the indicators of ``X @ coefficients``."""
        absorber, slopes = self.absorber, self.slopes @ coefficients

        def weighted(chunk: Chunk) -> Floats:
            return chunk.rows.times(coefficients) * absorber.weights_of(chunk.where)

        sums = absorber.sums(self.design.per_row(weighted))
        return absorber.completed(sums, slopes[:-1]) - absorber.spread * slopes[-1]

    def net_sums(self, values: Floats) -> Floats:
        """Return the sum over the rows of the net columns times some values."""
        absorber, sums = self.absorber, self.absorber.sums(values)
        means = absorber.completed(sums, np.zeros(len(absorber.rest)))

        def demeaned(chunk: Chunk) -> tuple[Floats]:
            own = means.take(absorber.levels[absorber.first_term, chunk.where])
            own *= absorber.weights_of(chunk.where)
            return (chunk.rows.project(values[chunk.where] - own),)

        rest = sums[absorber.rest] - absorber.links.T @ means[absorber.first]
        (total,) = self.design.total(demeaned)
        return total - np.append(rest, -absorber.spread @ sums) @ self.slopes

    def gram(self, weights: Floats) -> Floats:
        """Return the cross-products of the net columns under other weights."""
        design, absorber = self.design, self.absorber
        slopes, average = np.split(self.slopes, [-1])
        share = absorber.by_row(absorber.spread)
        squares = np.einsum("i,i,i->", weights, share, share)
        share *= weights
        # The net sums hold the average's own part whole, and each half needs half of it.
        with_average = self.net_sums(share) - average * (squares / 2)
        del share
        other = absorber.reweighted(weights)
        half, cross = _demeaned_products(design, absorber, other)
        _add_to(half, slopes, absorber.demeaned_products(other)(slopes) / 2 - cross)
        _add_to(half, average, with_average)
        (own,) = design.total(lambda chunk: (chunk.rows.gram(weights[chunk.where]),))
        own = own.assemble(design.basis).tocoo()
        np.add.at(plus_transpose(half), own.coords, own.data)
        return half

    def partialling(self, clusters: Integers | None) -> "Partialling":
        """Return the map for units' scores, given each row's cluster if they are clusters."""
        design, absorber = self.design, self.absorber
        if clusters is not None and is_nested(absorber.levels[absorber.first_term], clusters):
            # The scores add up to 0 in each level, so its means drop out.
            return Partialling(self, None)
        mass, (runs, read) = absorber.first_mass, _level_sums(design, absorber)

        def means(run: slice) -> sparse.csr_array:
            (sums,) = read(run)
            sums = sparse.hstack([sparse.csr_array(sums), absorber.links[run]], format="csr")
            return scaled(1 / mass[run], sums)

        return Partialling(self, sparse.vstack(list(in_order(means, runs))))


@dataclass(frozen=True, eq=False)
class Partialling:
    """Turns units' scores for the columns and indicators into those for the net columns.

    Demeaning keeps scores sparse, and ``slopes`` would not. So they are best applied last, to the
    sum of the units' products.

    Attributes
    ----------
    projection : Projection
    means : sparse array, optional
        ``[F, K]``, unless they drop out.
    """

    projection: Projection
    means: sparse.csr_array | None

    @property
    def is_narrow(self) -> bool:
        """Whether demeaned scores have few enough columns for a table of their products."""
        return len(self.projection.slopes) <= self.projection.design.size

    def entries(self, scores: sparse.csr_array) -> Integers:
        """Return a bound on the entries in each unit's demeaned scores."""
        size, first = self.projection.design.size, self.projection.absorber.first
        each = np.ones(scores.shape[1], dtype=np.int64)
        each[size:][first] = 1 if self.means is None else np.diff(self.means.indptr)
        return np.diff(np.append(0, each[scores.indices].cumsum())[scores.indptr]) + 1

    def demeaned(self, scores: sparse.csr_array) -> sparse.csr_array:
        """Return the scores of ``[X - D1 @ F, Z, -u]``."""
        absorber, size = self.projection.absorber, self.projection.design.size
        start, stop = size + absorber.first.start, size + absorber.first.stop
        found = sparse.hstack([scores[:, :start], scores[:, stop:]], format="csr")
        if self.means is not None:
            found -= scores[:, start:stop] @ self.means
        average = scores @ np.append(np.zeros(size), -absorber.spread)
        return sparse.hstack([found, sparse.csr_array(average[:, np.newaxis])], format="csr")

    def net(self, demeaned: Table) -> Floats:
        """Return the scores of the net columns, given demeaned ones."""
        size = self.projection.design.size
        return demeaned[:, :size] - demeaned[:, size:] @ self.projection.slopes
