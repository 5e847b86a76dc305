"""Finding a trend in x that the controls and absorbed effects can take up.

Where years since a law are the year less a state's own constant, effects for states and years fit
any line in x. Steps in wide cells are still not collinear with them, but only because steps are a
poor line, and the fit then returns whatever trend makes the true curve most like steps.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.solvers.absorber import Absorber
from partreg.core.solvers.basis import Basis
from partreg.core.solvers.design import Design
from partreg.core.solvers.normal_equations import absorb, invert, regress
from partreg.core.solvers.scoring import LEAST_WEIGHT, linear_at
from partreg.core.support.arrays import Flags, Floats, Integers, scattered_rows

# Nearly every search ends on this many rows.
_FIRST_ROWS = 1_000
# A residual below this share of a function's spread is the rounding of stored data.
_EXACT = 1e-5
# A few mistyped rows, and at most one in a hundred, do not identify a trend either. They are looked
# for where the residual is small, and one row has much of its sum of squares.
_MISTYPED = 3
_NEARLY_EXACT = 0.2
_STANDS_OUT = 0.1
_LARGEST_EXPONENT = 50

# Gives one function of the predictors at each row.
Candidate = Callable[[Floats], Floats]


def free_trend(design: Design, axes: Integers, allowed: Flags) -> Floats | None:
    """Return the controls' coefficients and the effects that add up to a trend, if any do.

    A trend is linear in the predictors ``axes``. For one predictor it may also be the square, the
    logarithm or the exponential, as data sets often hold those too. Only ``allowed`` control
    columns count, and only rows that have every predictor.
    """
    examples = design.examples
    assert examples is not None
    if design.missing is not None and design.missing.rows.all():
        return None
    whole, design = design, _adjustment(design)
    families = _families(whole, axes, examples.x)
    spare = min(_MISTYPED, design.data.stored // 100)
    if families and design.data.stored > 2 * _FIRST_ROWS:
        # What holds in all the rows holds in some.
        found = _exact_fits(_some_rows(design), families, allowed, spare)
        families = [family for family, *_ in found]
    found = _exact_fits(design, families, allowed, spare) if families else []
    # Predictors that are collinear with each other combine to a constant, which is no trend.
    fit = next((fit for _, fit, variance in found if variance > _EXACT), None)
    if fit is None or design.absorber is None or whole.absorber is None or whole.missing is None:
        return fit
    # Some levels may have only rows that lack a predictor.
    controls, own = np.split(fit, [len(allowed)])
    effects = np.zeros(len(whole.absorber.effects))
    effects[whole.absorber.levels[:, ~whole.missing.rows]] = own[design.absorber.levels]
    return np.append(controls, effects)


def _families(design: Design, axes: Integers, x: Floats) -> list[list[Candidate]]:
    """Return sets of functions to combine, each centred and scaled on some rows."""
    shapes: list[Callable[[Floats], Floats]] = [np.positive]
    if len(axes) == 1:
        low, high = design.moments.low[axes[0]].min(), design.moments.high[axes[0]].max()
        shapes += [np.square] * bool(max(-low, high) < 1e100) + [np.log] * bool(low > 0)
        shapes += [np.exp] * bool(high < _LARGEST_EXPONENT)
    found = ([_standardised(shape, axis, x) for axis in axes] for shape in shapes)
    return [kept for family in found if (kept := [each for each in family if each is not None])]


def _standardised(shape: Callable[[Floats], Floats], axis: int, x: Floats) -> Candidate | None:
    values = np.unique(shape(x[axis]))
    if len(values) < 2:
        return None
    # Beside a wild value, such as a code for missing, the others would all look like rounding.
    centre = values[(len(values) - 1) // 2]
    distances = np.sort(np.abs(values - centre))
    scale = distances[1 + len(values) // 4]
    return lambda x: (shape(x[axis]) - centre) / scale


def _adjustment(design: Design) -> Design:
    """Return the design of a constant, the controls and the effects, on rows that have every x."""
    size, column = (len(design.basis.center), 1), np.zeros((1, 1), dtype=np.int32)
    basis = Basis(np.zeros(size[::-1], dtype=np.int64), np.zeros(size), np.ones(size), column)
    design = replace(
        design, locate=lambda rows: np.zeros(rows.n, np.int32), term_basis=basis, n_terms=1
    )
    return (
        design if design.missing is None else _on_rows(design, np.flatnonzero(~design.missing.rows))
    )


def _some_rows(design: Design) -> Design:
    """Return a design on a few rows. They share absorbed levels, as a lone row tells nothing."""
    if design.absorber is not None:
        return _on_rows(design, design.absorber.sorted_rows[1][:_FIRST_ROWS].astype(np.intp))
    if design.missing is not None:
        return _on_rows(design, scattered_rows(design.sample.n, _FIRST_ROWS))
    assert design.examples is not None
    return replace(design, data=InMemory(design.examples))


def _on_rows(design: Design, rows: Integers) -> Design:
    sample = design.sample.at(rows)
    absorber = design.absorber and Absorber(design.absorber.effects.terms, sample)
    return replace(design, data=InMemory(sample), absorber=absorber)


def _exact_fits(
    design: Design, families: list[list[Candidate]], allowed: Flags, spare: int
) -> list[tuple[list[Candidate], Floats, float]]:
    """Return the families with a combination that is fitted exactly, its fit and its variance.

    Up to ``spare`` rows in memory may break the relation.
    """
    gram, weight = design.total(lambda c: (c.rows.gram(c.weights), c.weights.sum()))
    inverse = invert(design, gram, np.append(True, allowed))
    if design.absorber is not None:
        inverse = absorb(design, design.absorber, gram, inverse)

    def response(candidate: Candidate, rows: Sample) -> Sample:
        return replace(rows, y=candidate(rows.x))

    def fit(candidate: Candidate) -> Floats:
        own = replace(design, data=design.data.mapped(partial(response, candidate)))
        return np.concatenate(regress(own, inverse, lambda chunk: chunk.y))

    def residuals(family: list[Candidate], fits: Floats, rows: Sample) -> tuple[Floats, Floats]:
        part, values = design.part(rows), np.array([each(rows.x) for each in family])
        return values, values - [part.per_row(partial(linear_at, position=each)) for each in fits]

    def products(family: list[Candidate], fits: Floats, rows: Sample) -> tuple[Floats, ...]:
        values, left = residuals(family, fits, rows)
        weights = (np.ones(rows.n) if rows.weights is None else rows.weights) / weight
        return (left * weights) @ left.T, (values * weights) @ values.T, values @ weights

    found = []
    for family in families:
        fits = np.array([fit(candidate) for candidate in family])
        left, whole, means = design.data.total(partial(products, family, fits))
        squares, directions = np.linalg.eigh(left)
        if (exact := directions[:, squares < _EXACT**2]).size:
            combination = exact @ np.random.default_rng(0).uniform(1, 2, exact.shape[1])
            variance = combination @ whole @ combination - (combination @ means) ** 2
            found.append((family, (combination @ fits)[1:], variance))
        elif spare and squares[0] < _NEARLY_EXACT**2 and isinstance(design.data, InMemory):
            misfit = directions[:, 0] @ residuals(family, fits, design.sample)[1]
            if (rest := _without_worst_row(design, misfit)) is not None:
                found += _exact_fits(rest, [family], allowed, spare - 1)
    return found


def _without_worst_row(design: Design, residuals: Floats) -> Design | None:
    """Take the weight from the row with the largest residual, if that stands out from the rest."""
    sample, absorber = design.sample, design.absorber
    weights = np.ones(sample.n) if sample.weights is None else sample.weights.copy()
    squares = weights * residuals**2
    if squares.max() < _STANDS_OUT * squares.sum():
        return None
    weights[squares.argmax()] = 0.0
    absorber = None if absorber is None else absorber.reweighted(weights + LEAST_WEIGHT)
    return replace(design.reweighted(weights), absorber=absorber)
