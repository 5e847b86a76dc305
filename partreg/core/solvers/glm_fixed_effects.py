"""Absorbed effects in a GLM: where they start, and where the curve holds them.

Under a link, the mean at the average effect can be a small fraction of the average mean. So the
effects are held at the one value that stands in for them all: where the curve equals the overall
mean of y, so does the average of the means at the rows' own effects. Under a log link that is so
at every x. The rows of levels that were dropped for lack of variation count in both.
"""

from dataclasses import replace

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.solvers.absorber import Absorber, effects_at
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Chunk, Design
from partreg.core.solvers.deviance import Deviance
from partreg.core.solvers.fixed_effects import mean_rate
from partreg.core.solvers.scoring import FisherScoring, NewtonSystem, linear_at
from partreg.core.solvers.tables import tally
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import chunks, in_order

_NEAR_BOUND = 1e-16


def starting_effects(loss: Deviance, design: Design, coefficients: Floats) -> Floats:
    """Return effects that bring each level's fitted mean near its own, one term after another."""
    if (absorber := design.absorber) is None:
        return np.empty(0)
    size, starts = len(absorber.effects), absorber.effects.starts
    position = np.append(coefficients, np.zeros(size))
    observed = absorber.sums(design.per_row(lambda chunk: chunk.weights * chunk.y)) / absorber.mass
    top = 1 - _NEAR_BOUND if loss.family == "Binomial" else np.inf

    def weighted_mean(chunk: Chunk) -> Floats:
        mean = chunk.weights * loss.response(linear_at(chunk, position))
        return mean if chunk.exposure is None else mean * chunk.exposure

    for term, own in enumerate(map(slice, starts, starts[1:])):
        sums = tally(absorber.levels[term, np.newaxis], design.per_row(weighted_mean), size)
        fitted = np.maximum(sums[own] / absorber.mass[own], 1e-200)
        wanted = np.clip(observed[own], _NEAR_BOUND * fitted, top)
        position[design.size :][own] += loss.linear(wanted) - loss.linear(fitted)
    return position[design.size :]


def _link_error(
    held: float, loss: Deviance, linear: Floats, weights: Floats, target: float
) -> float:
    """Return how far the link of the average mean is from a target, once effects are lowered."""

    def part(some: slice) -> Floats:
        return np.array([weights[some] @ loss.response(linear[some] - held), weights[some].sum()])

    total, size = np.sum(list(in_order(part, chunks(len(linear)))), axis=0)
    return float(loss.linear(np.array([total / size]))[0] - target)


def _anchored(
    loss: Deviance,
    absorber: Absorber,
    effects: Floats,
    rows: tuple[Integers, Floats],
    means: tuple[float, float],
) -> Absorber:
    """Return the absorber anchored at the value that stands in for some rows' effects.

    ``rows`` has their levels and weights. The value gives the second of ``means`` wherever their
    own effects give the first on average. The shares are its derivatives, for the delta method.
    """
    from scipy.optimize import brentq

    (levels, weights), (target, wanted) = rows, loss.linear(np.array(means))
    linear = effects_at(effects, levels) + target
    linear[weights == 0] = linear[weights.argmax()]
    margin = 1e-3 * (abs(target) + np.ptp(linear)) + 1e-200
    bracket = linear.min() - target - margin, linear.max() - target + margin
    held = brentq(_link_error, *bracket, (loss, linear, weights, target), xtol=1e-10 * margin)
    for some in chunks(len(linear)):
        linear[some] = weights[some] * np.abs(loss.response(linear[some] - held, 1))
    anchor = effects.copy()
    anchor[absorber.first] -= held + wanted - target
    return absorber.averaged_over(absorber.effects.shares(levels, linear), anchor)


def _exposed(rows: Sample) -> Floats:
    """Return each row's weight times its exposure."""
    weights = np.ones(rows.n) if rows.weights is None else rows.weights
    return weights if rows.exposure is None else weights * rows.exposure


def anchored_to_rows(loss: Deviance, absorber: Absorber, effects: Floats, rows: Sample) -> Absorber:
    """Return the absorber that keeps the mean of other rows, some perhaps in dropped levels."""
    assert rows.effects is not None
    weights, overall = _exposed(rows), mean_rate(rows)
    unvarying, terms = loss.unvarying, absorber.effects.terms
    fixed = np.full(rows.n, np.nan) if unvarying is None else unvarying.at(terms, rows)
    free = np.isnan(fixed)
    if not free.any():
        return absorber
    mean = float((overall * weights.sum() - weights[~free] @ fixed[~free]) / weights[free].sum())
    if loss.family == "Binomial":
        # A group's dropped levels alone can exceed the mean of all the groups.
        mean = np.clip(mean, overall / 100, 1 - (1 - overall) / 100)
    own = absorber.effects.levels(rows.effects[:, free]), weights[free]
    return _anchored(loss, absorber, effects, own, (mean, overall))


def with_effects(loss: Deviance, fit: Fit, scoring: FisherScoring) -> Fit:
    """Finish a converged fit whose inverse ignores the effects: hold them, and absorb them."""
    design, absorber, effects, plain = fit.design, fit.design.absorber, fit.effects, fit.inverse
    assert absorber is not None and effects is not None
    aside, linked = fit.set_aside, scoring.linked
    counted = linked if aside is None else ~aside if linked is None else linked & ~aside
    if absorber.anchor is None:
        sample = design.sample
        mean = overall = mean_rate(sample if counted is None else sample.take(counted))
        if loss.unvarying is not None:
            dropped = np.diff(loss.linear(np.array([mean_rate(sample), loss.unvarying.mean])))
            overall = float(loss.response(loss.linear(np.array([mean])) + dropped)[0])
        rows = absorber.levels, _exposed(sample) if counted is None else _exposed(sample) * counted
        absorber = _anchored(loss, absorber, effects, rows, (mean, overall))
    elif counted is not None:
        absorber = absorber.among_rows(counted)
    assert absorber.anchor is not None
    design, rise = replace(design, absorber=absorber), absorber.shares @ (effects - absorber.anchor)
    # The weights of rows on a bound are left tiny, as a level could otherwise have none.
    system = NewtonSystem.of(design, loss, np.append(fit.coefficients, effects))
    coefficients, effects = fit.coefficients.copy(), effects.copy()
    coefficients[: design.basis.size] += rise * design.basis.constant
    effects[absorber.first] -= rise
    inverse = system.absorbed(plain, held=True)
    return replace(fit, design=design, coefficients=coefficients, effects=effects, inverse=inverse)
