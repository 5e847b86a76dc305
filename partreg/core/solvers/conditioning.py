"""Recombining nearly collinear controls, so that the normal equations keep their precision.

The cube of a calendar year is all but a quadratic in it, and a level's slope on a large number is
all but that level's indicator. Subtracting the earlier terms from such a term changes no fitted
value. Any rough regression will do for that, so a few rows are enough.
"""

import numpy as np

from partreg.core.data.schema import Terms
from partreg.core.support.arrays import Floats, scattered_rows

_EXAMPLES = 256
# A term with less than this share of its sum of squares to itself is recombined.
_LEAST_SHARE = 1e-5
# What is left of a term is real only if it exceeds its parts' rounding by this factor.
_ABOVE_ROUNDING = 50


def example_rows(values: Floats) -> Floats:
    """Return the controls' variables at a few rows."""
    return values[:, scattered_rows(values.shape[1], _EXAMPLES + 4 * len(values))]


def mixing_of(terms: Terms, examples: Floats) -> Floats | None:
    """Return how to recombine the terms, or None if they are well conditioned as they are."""
    families: dict[tuple[int, ...], list[int]] = {}
    for number, term in enumerate(terms.products):
        factors = tuple(row for row in term if len(terms.variables[row].levels) > 1)
        families.setdefault(factors, []).append(number)
    mixing = np.eye(len(terms.products))
    for factors, members in families.items():
        if 1 < len(members) < examples.shape[1]:
            numeric = [
                [row for row in terms.products[number] if not terms.variables[row].categorical]
                for number in members
            ]
            amounts = np.array([examples[rows].prod(axis=0) for rows in numeric]).T
            mixing[np.ix_(members, members)] = _residualise(amounts, centred=not factors)
    return mixing if np.count_nonzero(mixing) > len(mixing) else None


def _residualise(amounts: Floats, *, centred: bool) -> Floats:
    """Return the triangular matrix that takes the earlier columns out of each ill-placed one."""
    mixing = np.eye(amounts.shape[1])
    columns = amounts - centred * amounts.mean(axis=0)
    length = np.linalg.norm(columns, axis=0)
    own = np.abs(np.diag(np.linalg.qr(columns, mode="r")))
    usable = length > 0
    for j in np.flatnonzero(own**2 < _LEAST_SHARE * length**2):
        earlier = np.flatnonzero(usable[:j])
        scaled = columns[:, earlier] / length[earlier]
        step = np.linalg.lstsq(scaled, columns[:, j], rcond=1e-9)[0] / length[earlier]
        left, recipe = columns[:, j] - columns[:, earlier] @ step, mixing[:, earlier] @ step
        rounding = np.abs(mixing[:, j] - recipe) @ _rounding(amounts)
        # A term that is truly collinear stays as it is, and the solver drops it.
        usable[j] = np.linalg.norm(left) > _ABOVE_ROUNDING * rounding
        if usable[j]:
            mixing[:, j] -= recipe
            columns[:, j], length[j] = left, np.linalg.norm(left)
    return mixing


def _rounding(amounts: Floats) -> Floats:
    """Return the size of each column's rounding errors, which are large if it was ever float32."""
    with np.errstate(over="ignore"):
        single = (amounts.astype(np.float32) == amounts).all(axis=0)
    single &= (amounts != amounts.round()).any(axis=0) | (np.abs(amounts).max(axis=0) > 2**24)
    return np.linalg.norm(amounts, axis=0) * np.where(single, 2.0**-25, 2.0**-54)
