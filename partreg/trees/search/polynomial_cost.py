"""The cost of leaves that fit a polynomial.

Rows enter a QR factorisation one at a time, by Givens rotations without square roots. Each
reveals what it adds to the risk, so one sweep gives the risk of every prefix.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.instructions import is_set
from partreg.core.support.interrupts import stoppable
from partreg.core.support.parallel import kernel, subroutine
from partreg.trees.search.cost import TOLERANCE, Cost, scanning

# Far above rounding error and far below real variation: collinear terms explain nothing.
_RIDGE = 1e-22
# A fit holds the risk, the range of y, the row that is its origin, and then the coefficients.
_LOW, _HIGH, _ORIGIN, _COEFFICIENTS = 1, 2, 3, 4

Model = tuple[Floats, Floats, Floats, Integers, Floats]


@subroutine(inline="always")
def _expand(x: Floats, recipe: Integers, scale: Floats, row: int, origin: int, out: Floats) -> None:
    """Evaluate the monomials at a row. Each is an earlier one times a coordinate."""
    out[0] = 1.0
    for term in range(1, len(recipe)):
        earlier, axis = np.uint64(recipe[term, 0]), np.uint64(recipe[term, 1])
        out[term] = out[earlier] * (x[axis, row] - x[axis, origin]) * scale[axis]


@subroutine(fastmath={"contract"})
def _sweep(stop: Integers, model: Model, rows: Integers, backwards: bool, risks: Floats) -> Floats:
    """Fill ``risks`` with those of the first 1, 2, ... rows, and return the triangular factor."""
    y, weights, x, recipe, scale = model
    terms = len(recipe)
    factor, point = np.zeros((terms, terms + 1)), np.empty(terms + 1)
    origin = rows[len(rows) - 1 if backwards else 0]
    for j in range(1, terms):
        factor[j, j] = _RIDGE
    factor[0, 0] = weights[origin] if len(weights) else 1.0
    risks[0] = risk = 0.0
    for i in range(1, len(risks)):
        if is_set(stop):
            break
        row = rows[len(rows) - 1 - i if backwards else i]
        _expand(x, recipe, scale, row, origin, point)
        point[terms] = y[row] - y[origin]
        # Carrying the inverse of the row's weight, no rotation waits for a division in the last.
        variance = 1 / weights[row] if len(weights) else 1.0
        for j in range(np.uint64(terms)):
            lead, before = point[j], factor[j, j]
            weighted = lead / variance
            variance += lead * lead / before
            factor[j, j] = pivot = before + weighted * lead
            keep, take = before / pivot, weighted / pivot
            for k in range(j + np.uint64(1), np.uint64(terms + 1)):
                entry, above = point[k], factor[j, k]
                point[k] = entry - lead * above
                factor[j, k] = keep * above + take * entry
        risk += point[terms] ** 2 / variance
        risks[i] = risk
    return factor


@kernel
def _prefix_risks(stop: Integers, model: Model, rows: Integers) -> Floats:
    risks = np.empty(len(rows))
    _sweep(stop, model, rows, np.bool_(False), risks)
    return risks


@kernel
def _fit(stop: Integers, model: Model, rows: Integers, starts: Integers, stops: Integers) -> Floats:
    y, terms = model[0], len(model[3])
    fits = np.zeros((len(starts), _COEFFICIENTS + terms))
    for k in range(len(starts)):
        node = rows[starts[k] : stops[k]]
        if len(node) == 0:
            continue
        risks = np.empty(len(node))
        factor = _sweep(stop, model, node, np.bool_(False), risks)
        low = high = y[node[0]]
        for row in node:
            low, high = min(low, y[row]), max(high, y[row])
        exact = risks[-1] <= TOLERANCE**1.5 * factor[0, 0] * (high - low) ** 2
        fits[k, 0] = 0.0 if exact else risks[-1]
        fits[k, _LOW], fits[k, _HIGH], fits[k, _ORIGIN] = low, high, node[0]
        for j in range(terms - 1, -1, -1):
            coefficient = factor[j, terms]
            for later in range(j + 1, terms):
                coefficient -= factor[j, later] * fits[k, _COEFFICIENTS + later]
            fits[k, _COEFFICIENTS + j] = coefficient
    return fits


@kernel
def _losses(
    model: Model, fits: Floats, rows: Integers, starts: Integers, stops: Integers
) -> Floats:
    y, weights, x, recipe, scale = model
    losses, point = np.zeros(len(starts)), np.empty(len(recipe))
    for k in range(len(starts)):
        low, high, origin = fits[k, _LOW], fits[k, _HIGH], int(fits[k, _ORIGIN])
        for row in rows[starts[k] : stops[k]]:
            _expand(x, recipe, scale, row, origin, point)
            estimate = y[origin]
            for j in range(len(recipe)):
                estimate += fits[k, _COEFFICIENTS + j] * point[j]
            # Predictions are clipped as the default truncation will clip them.
            estimate = min(max(estimate, low - (high - low) / 2), high + (high - low) / 2)
            losses[k] += (weights[row] if len(weights) else 1.0) * (y[row] - estimate) ** 2
    return losses


@subroutine(_nrt=True)  # It allocates, though its caller does not.
def _best_cut(
    stop: Integers, model: Model, rows: Integers, values: Floats, tied: bool, fit: Any, allowed: Any
) -> tuple[float, int]:
    """Return the gain and position of the best cut of sorted rows, or -inf if there is none."""
    risk, (first, last) = fit[0], allowed
    risks = np.empty((2, max(len(rows) - first, last, 1)))
    for side in range(2):
        _sweep(stop, model, rows, side == 1, risks[side])
    best, found = -np.inf, 0
    for cut in range(first, last + 1):
        gain = risk - risks[0, cut - 1] - risks[1, len(rows) - cut - 1]
        better = gain > best + TOLERANCE * risk
        if better and not (tied and values[rows[cut - 1]] == values[rows[cut]]):
            best, found = gain, cut
    return best, found


_best_cuts = scanning(_best_cut)


def monomials(exponents: Integers) -> Integers:
    """Return, for each monomial after the constant, an earlier one and the axis to multiply by."""
    position = {tuple(term): index for index, term in enumerate(exponents.tolist())}
    axes = exponents.argmax(axis=1)
    earlier = exponents - np.eye(exponents.shape[1], dtype=np.int64)[axes]
    return np.column_stack([[position.get(tuple(term), 0) for term in earlier.tolist()], axes])


@dataclass(frozen=True, eq=False)
class PolynomialCost(Cost):
    """Squared error about the least-squares polynomial.

    Attributes
    ----------
    x : ndarray, shape (d, n)
    recipe : ndarray of int, shape (terms, 2)
        The result of ``monomials``.
    scale : ndarray, shape (d,)
        Factors that bring each predictor to about unit spread.
    """

    x: Floats
    recipe: Integers
    scale: Floats

    @property
    def terms(self) -> int:
        """The number of coefficients in a leaf."""
        return len(self.recipe)

    @property
    def _model(self) -> Model:
        return self.y, self.weights, self.x, self.recipe, self.scale

    def prefix_risks(self, rows: Integers) -> Floats:
        """Return the risk of the first 1, 2, ... of the rows."""
        return stoppable(_prefix_risks, len(rows) * self.terms**2, self._model, rows)

    def fit(self, rows: Integers, starts: Integers, stops: Integers) -> Floats:
        """Return each node's risk, range of y, origin and coefficients."""
        return stoppable(_fit, len(rows) * self.terms**2, self._model, rows, starts, stops)

    def losses(self, fits: Floats, rows: Integers, starts: Integers, stops: Integers) -> Floats:
        """Return the weighted squared error of each fit on a segment of other rows."""
        return _losses(self._model, fits, rows, starts, stops)

    def _scan(self, *arguments: Any) -> None:
        work = 2 * arguments[0].size * self.terms**2
        stoppable(lambda stop: _best_cuts((stop, self._model), *arguments), work)
