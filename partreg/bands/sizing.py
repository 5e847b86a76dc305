"""How many pieces the spline gets: more than estimate the curve best, so that little bias is left.

The size is chosen by least squares on a bounded sample, whatever the loss and however many rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from math import prod

import numpy as np

from partreg.bands.knots import KnotAxis
from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.data.variables import Variable
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.product import ProductPartition
from partreg.core.solvers.design import Design, design_on
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.support.arrays import Floats
from partreg.rules.size_search.ladder import Rung, climb

# These were tuned on the tuning designs of validation/calibration. No selector sees a bump near the
# level of the noise, so one predictor gets at least _FLOOR n ** (1/5) pieces.
_FLOOR = 2.29
_UNDERSMOOTHING = 1.5
_LADDER = 1.6
# A line gets more pieces, and is then smoothed, though never below _LEAST_RESOLUTION n ** (1/5).
_LINE_FLOOR = 5.5
_LINE_UNDERSMOOTHING = 3.0
_LEAST_RESOLUTION = 1.85
# The fall in deviance that a larger size must bring.
_GAIN = 2.0
_ROWS_A_COEFFICIENT = 10
_MOST_SEARCHED = 500


@dataclass(frozen=True, eq=False)
class Layout:
    """The splines that some predictors allow, at any size.

    Attributes
    ----------
    variables : sequence of Variable
    axes : list of KnotAxis or None
        None for a category, each of whose levels gets a curve of its own.
    degree : int
    least : float
        The rows, or events, that a piece needs.
    units : float
        All the rows, counting as one those of a cluster that share their x.
    """

    variables: Sequence[Variable]
    axes: list[KnotAxis | None]
    degree: int
    least: float
    units: float

    @property
    def dimension(self) -> int:
        """The number of numeric predictors."""
        return sum(axis is not None for axis in self.axes)

    @property
    def line(self) -> KnotAxis | None:
        """The only predictor, if there is one and it is numeric."""
        return self.axes[0] if len(self.axes) == 1 else None

    @property
    def least_resolution(self) -> float:
        """The fewest effective pieces to which a line is smoothed."""
        return _LEAST_RESOLUTION * self.units**0.2

    @property
    def levels(self) -> int:
        """The number of combinations of the categories' levels."""
        return prod(len(variable.levels) or 1 for variable in self.variables)

    @property
    def degrees(self) -> list[int]:
        """The degree in each predictor."""
        return [0 if a is None else min(self.degree, len(a.values) - 1) for a in self.axes]

    def coefficients(self, pieces: float) -> float:
        """Return about how many coefficients so many pieces on each axis need."""
        sizes = (min(pieces + self.degree, len(axis.values)) for axis in self.axes if axis)
        return self.levels * prod(sizes)

    def size(self, mesh: ProductPartition) -> int:
        """Return the number of coefficients on a mesh, if all its pieces have rows."""
        axes = zip(mesh.axes, self.degrees, strict=True)
        return prod(a.n_cells + degree * (1 + int(a.breaks.sum())) for a, degree in axes)

    def mesh(self, pieces: int, only: Sequence[int] | None = None) -> ProductPartition:
        """Return the mesh with up to about so many pieces on each numeric axis, or only on some."""
        cut = self.dimension if only is None else len(only)
        least = self.least * self.levels * pieces ** (cut - 1.0)
        return ProductPartition.of(
            [
                IntervalPartition(np.arange(1, len(variable.levels)) - 0.5, breaks=True)
                if axis is None
                else axis.intervals(pieces if only is None or row in only else 1, least)
                for row, (axis, variable) in enumerate(zip(self.axes, self.variables, strict=True))
            ]
        )


def choose_mesh(layout: Layout, sample: Sample, rows: int, most: int) -> ProductPartition:
    """Return the mesh for so many rows, with at most ``most`` coefficients, given a sample."""
    if not (dimension := layout.dimension):
        return layout.mesh(1)
    floor, more = (_LINE_FLOOR, _LINE_UNDERSMOOTHING) if layout.line else (_FLOOR, _UNDERSMOOTHING)
    rate, more = 1 / (4 + dimension), more ** (1 / dimension)
    floor *= (layout.units * sample.n / rows / layout.levels) ** rate / dimension
    best = _best_size(layout, sample, max(floor / more - 1, 1), most // 2)
    wanted = max(floor, more * (best + 1)) * (rows / sample.n) ** rate
    pieces = max(round(wanted), 1)
    while layout.size(mesh := layout.mesh(pieces)) > min(most, rows / 3) and pieces > 1:
        pieces = int(0.9 * pieces)
    if pieces == 1 < dimension:
        return _halved_where_needed(layout, sample, min(most, rows / 2))
    return mesh


def _halved_where_needed(layout: Layout, sample: Sample, most: float) -> ProductPartition:
    """With too few rows to cut every axis, cut as many as there is room for, the most useful first.

    One polynomial for a whole axis can leave more bias than noise, even in a small sample.
    """
    meshes = {row: layout.mesh(2, [row]) for row, axis in enumerate(layout.axes) if axis}
    rows = [row for row, mesh in meshes.items() if layout.size(mesh) <= most]
    rows.sort(key=lambda row: _left_out_errors(layout, sample, meshes[row])[0].sum())
    while rows and layout.size(layout.mesh(2, rows)) > most:
        rows.pop()
    return layout.mesh(2, rows)


def _best_size(layout: Layout, sample: Sample, start: float, most: int) -> float:
    """Climb from a size while leave-one-out error, weighted by a smoothed variance, improves."""
    inside = np.ones(sample.n, dtype=bool)
    for x, axis in zip(sample.x, layout.axes, strict=True):
        if axis is not None:
            inside &= (x >= axis.support[0]) & (x <= axis.support[1])
    mesh = layout.mesh(round(start))
    errors, design = _left_out_errors(layout, sample, mesh)
    errors *= inside
    if not errors.any():
        return start
    sums = (np.bincount(design.cell, values, mesh.n_cells) for values in (errors, inside))
    variance = np.divide(*(mesh.neighbourhood_sums(each) for each in sums))
    weights = inside / (variance[design.cell] + errors.mean() / 100)

    def scored(mesh: ProductPartition, size: float) -> Iterator[Rung]:
        yield Rung(size, 0, float(errors @ weights))
        for step in count(1):
            size *= _LADDER ** (1 / layout.dimension)
            if layout.coefficients(size) > min(sample.n / _ROWS_A_COEFFICIENT, _MOST_SEARCHED):
                return
            previous, mesh = mesh, layout.mesh(round(size))
            if layout.size(mesh) > most:
                return
            is_new = mesh != previous
            risk = _left_out_errors(layout, sample, mesh)[0] @ weights if is_new else np.inf
            yield Rung(round(size), step, float(risk))

    misses = 2 if layout.dimension == 1 else 1
    _, best = climb(scored(mesh, start), lambda step: step + misses, np.exp(-_GAIN / sample.n))
    return best.size


def _left_out_errors(
    layout: Layout, sample: Sample, mesh: ProductPartition
) -> tuple[Floats, Design]:
    """Return each row's squared residual when it or its cluster is left out, and the design."""
    design = design_on(InMemory(sample), mesh, layout.degrees)
    fit, rows = LeastSquares().fit(design), design.chunk(slice(None))
    residuals = rows.y - fit.linear(rows)
    if sample.clusters is None:
        residuals /= np.maximum(1 - fit.leverage(rows, rows.weights), 0.1)
    else:
        # To first order, leaving a cluster out takes its score from the normal equations.
        cluster, (index, value) = sample.clusters[0], rows.rows.entries()
        scores = np.zeros((cluster.max() + 1, design.size))
        np.add.at(scores, (cluster, index), value * (rows.weights * residuals))
        residuals += (value * (scores @ fit.inverse.curve_only)[cluster, index]).sum(axis=0)
    return rows.weights * residuals**2, design
