"""B-splines on intervals, and their tensor products on grids."""

from dataclasses import replace
from math import prod

import numpy as np

from partreg.core.moments.cells import CellMoments
from partreg.core.partitions.base import Lattice
from partreg.core.solvers.basis import (
    MAX_ENTRIES,
    MAX_TERMS,
    Basis,
    TooLargeError,
    local_coordinates,
)
from partreg.core.solvers.matrices import require_joint_size
from partreg.core.support.arrays import Floats, Integers

# The covariance of a spline is dense, so its cost grows as the cube of this.
_MAX_CORRECTED_CELLS = 1500


def _knots(edges: Floats, repeats: Integers, low: float, high: float, degree: int) -> Floats:
    """Return the knots of one axis, which reach the data's range and leave no end cell flat."""
    margin = (high - low) / (len(edges) + 1) or max(abs(low), 1.0)
    first, last = (edges[0], edges[-1]) if len(edges) else (high, low)
    low = low if low < first else first - margin
    high = high if high > last else last + margin
    return np.concatenate([[low] * (degree + 1), np.repeat(edges, repeats), [high] * (degree + 1)])


def _pieces(knots: Floats, span: Integers, center: Floats, scale: Floats, degree: int) -> Floats:
    """Return the B-splines that are non-zero on each span, as polynomials in local coordinates.

    This is the Cox-de Boor recursion, run on coefficients instead of values.
    """
    pieces = np.zeros((len(span), degree + 1, degree + 1))
    pieces[:, 0, 0] = 1.0
    for order in range(1, degree + 1):
        raised = np.zeros_like(pieces)
        for j in range(order):
            left, right = knots[span - order + 1 + j], knots[span + 1 + j]
            rising = pieces[:, j] * ((center - left) / (right - left))[:, np.newaxis]
            rising[:, 1:] += pieces[:, j, :-1] * (scale / (right - left))[:, np.newaxis]
            raised[:, j] += pieces[:, j] - rising
            raised[:, j + 1] += rising
        pieces = raised
    return pieces


def corrective_splines(lattice: Lattice, moments: CellMoments, degree: int) -> Basis:
    """Return continuous splines, except that an interval with one value of x keeps its own level.

    Such a cell has no bias to correct, and joining a run of them makes a spline zigzag wildly.
    """
    if np.count_nonzero(moments.count) > _MAX_CORRECTED_CELLS:
        raise TooLargeError(f"more than {_MAX_CORRECTED_CELLS:,} cells are too many to join")
    if len(lattice.edges) > 1:
        return splines(lattice, moments, degree, 1)
    single = moments.low[0] == moments.high[0]
    alone = np.isin(np.arange(len(lattice.edges[0]) + 1), lattice.position[0, single])
    breaks = lattice.breaks[0] | alone[:-1] | alone[1:]
    basis = splines(replace(lattice, breaks=(breaks,)), moments, degree, 1)
    assert basis.pieces is not None
    basis.pieces[single] = 0.0
    basis.pieces[single, 0, 0] = 1.0
    return basis


def splines(lattice: Lattice, moments: CellMoments, degree: int, smoothness: int) -> Basis:
    """Return splines with ``smoothness - 1`` continuous derivatives, which may jump at breaks."""
    return tensor_splines(lattice, moments, [degree] * len(lattice.edges), degree + 1 - smoothness)


def tensor_splines(
    lattice: Lattice, moments: CellMoments, degrees: list[int], multiplicity: int = 1
) -> Basis:
    """Return splines with a degree for each axis, and knots repeated ``multiplicity`` times."""
    axes, cells = lattice.position.shape
    shape = [degree + 1 for degree in degrees]
    terms = prod(shape)
    if terms > MAX_TERMS or cells * terms**2 > MAX_ENTRIES:
        raise TooLargeError(
            f"a spline of degree {max(degrees)} in {axes} predictors needs {terms:,} terms in each "
            f"of {cells:,} cells. The limits are {MAX_TERMS} terms and {MAX_ENTRIES:,} "
            "cross-products"
        )
    center, scale = local_coordinates(moments, axes)
    on_lattice = lattice.position[0] >= 0
    occupied, apart = (np.flatnonzero(moments.count * side) for side in (on_lattice, ~on_lattice))
    require_joint_size(len(occupied), "a spline on these cells")
    factors = [np.zeros((cells, width, width)) for width in shape]
    numbers = np.zeros((len(occupied), 1), dtype=np.int64)
    for axis, (edges, breaks) in enumerate(zip(lattice.edges, lattice.breaks, strict=True)):
        degree = degrees[axis]
        repeats = np.where(breaks, degree + 1, multiplicity)
        knots = _knots(edges, repeats, moments.low[axis].min(), moments.high[axis].max(), degree)
        first = np.append(0, np.cumsum(repeats))[lattice.position[axis, occupied]]
        factors[axis][occupied] = _pieces(
            knots, first + degree, center[axis, occupied], scale[axis, occupied], degree
        )
        factors[axis][apart, 0, 0] = 1.0
        width = numbers.shape[1] * (degree + 1)
        own = first[:, np.newaxis] + np.arange(degree + 1)
        numbers = (numbers[:, :, np.newaxis] * len(knots) + own[:, np.newaxis]).reshape(-1, width)
        # Only the splines that touch an occupied cell get a coefficient.
        numbers = np.unique(numbers, return_inverse=True)[1].reshape(numbers.shape)
    require_joint_size(int(numbers.max()) + 1, "a spline on these cells")

    columns = np.zeros((cells, terms), dtype=np.int32)
    # The cell of a missing predictor has a level of its own.
    columns[occupied], columns[apart] = numbers, numbers.max() + 1
    exponents = np.indices(shape).reshape(axes, terms).T.copy()
    if axes == 1:
        return Basis(exponents, center, scale, columns, factors[0])
    return Basis(exponents, center, scale, columns, factors=factors)
