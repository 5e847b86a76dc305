"""The form in which a correction is kept: small in a file, and without any single row's y."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, csgraph

from partreg.core.inference.estimate import Estimate
from partreg.core.solvers.basis import Basis
from partreg.core.support.arrays import Flags, Floats, Integers

# Degrees of freedom and skewness are approximations, for which nine digits are ample.
_BITS = 30


def shortened(values: Floats) -> Floats:
    """Return values whose last bits are 0, which a file then compresses."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(fraction, _BITS)), exponent - _BITS)


def interpolated(basis: Basis, kept: Flags, count: Integers) -> Flags:
    """Find the pieces of any stretch between breaks that has a coefficient for each of its rows."""
    occupied = np.flatnonzero(count)
    own = basis.columns[occupied]
    ends = own[:, :1].repeat(basis.terms), own.ravel()
    links = coo_array((np.ones(own.size), ends), shape=(basis.size, basis.size))
    stretches, stretch = csgraph.connected_components(links, directed=False)
    rows = np.bincount(stretch[own[:, 0]], count[occupied], stretches)
    spare = rows - np.bincount(stretch, kept[: basis.size], stretches)
    return (count > 0) & (spare[stretch[basis.columns[:, 0]]] <= 0)


def compacted(estimate: Estimate, shown: Flags) -> Estimate:
    """Return an estimate that is 0 wherever it only serves pieces that are not shown.

    Such pieces hold the few rows that were cut off or are fitted exactly, and would give their y.
    """
    curve, uncertainty = estimate.curve, estimate.uncertainty
    needed = np.arange(len(curve.coefficients)) >= curve.basis.size
    needed[curve.basis.columns[shown]] = True
    parts = {name: getattr(uncertainty.freedom, name) for name in ("sums", "leverage")}
    parts = {name: shortened(values) for name, values in parts.items() if values is not None}
    return Estimate(
        replace(curve, coefficients=np.where(needed, curve.coefficients, 0.0)),
        replace(
            uncertainty,
            covariance=uncertainty.covariance.compacted(),
            freedom=replace(uncertainty.freedom, **parts),
        ),
    )
