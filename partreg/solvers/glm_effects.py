"""Absorbed effects in a GLM: where they start, and where the curve holds them.

Under a link, the mean at the average effect can be a small fraction of the average mean. So the
effects are held at the one value that stands in for them all: where the curve equals the overall
mean of y, so does the average of the means at the rows' own effects. Under a log link that is so
at every x.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from partreg.data.sample import Sample
from partreg.solvers.absorber import Absorber, effects_at
from partreg.solvers.base import Fit
from partreg.solvers.design import Chunk, Design
from partreg.solvers.normal_equations import absorbed_step
from partreg.solvers.scoring import Scoring, System, linear_at
from partreg.solvers.tables import tally
from partreg.support.arrays import Flags, Floats
from partreg.support.parallel import chunks, in_order

if TYPE_CHECKING:
    from partreg.solvers.glm import Glm

_NEAR_BOUND = 1e-16
_MOVED = 1e-4


def starting_effects(loss: "Glm", design: Design, coefficients: Floats) -> Floats:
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


def _gap(held: float, loss: "Glm", linear: Floats, weights: Floats, target: float) -> float:
    """Return how far the link of the average mean is from a target, once effects are lowered."""

    def part(some: slice) -> Floats:
        return np.array([weights[some] @ loss.response(linear[some] - held), weights[some].sum()])

    total, size = np.sum(list(in_order(part, chunks(len(linear)))), axis=0)
    return float(loss.linear(np.array([total / size]))[0] - target)


def keeping_the_mean(
    loss: "Glm", absorber: Absorber, effects: Floats, rows: Sample, counted: Flags | bool = True
) -> Absorber:
    """Return the absorber anchored where the effects keep the mean of the counted rows.

    Its shares are the derivatives of that value, so that errors follow by the delta method.
    """
    from scipy.optimize import brentq

    assert rows.effects is not None
    levels = absorber.effects.levels(rows.effects)
    weights = counted * (np.ones(rows.n) if rows.weights is None else rows.weights)
    total = weights @ rows.y
    weights *= 1.0 if rows.exposure is None else rows.exposure
    own, target = effects_at(effects, levels), loss.linear(np.array([total / weights.sum()]))[0]
    own[weights == 0] = own[weights.argmax()]

    own += target
    margin = 1e-3 * (abs(target) + np.ptp(own)) + 1e-200
    bracket = own.min() - target - margin, own.max() - target + margin
    held = brentq(_gap, *bracket, (loss, own, weights, target), xtol=1e-10 * margin)
    for some in chunks(rows.n):
        weights[some] *= np.abs(loss.response(own[some] - held, 1))
    anchor = effects.copy()
    anchor[absorber.first] -= held
    return absorber.averaged_over(absorber.effects.shares(levels, weights), anchor)


def with_effects(loss: "Glm", fit: Fit, scoring: Scoring) -> Fit:
    """Finish a converged fit whose inverse ignores the effects: hold them, and absorb them."""
    design, absorber, effects, plain = fit.design, fit.design.absorber, fit.effects, fit.inverse
    assert absorber is not None and effects is not None
    aside, linked = _run_off(fit, absorber), scoring.linked
    counted = linked if aside is None else ~aside if linked is None else linked & ~aside
    if absorber.anchor is None:
        rows = True if counted is None else counted
        absorber = keeping_the_mean(loss, absorber, effects, design.sample, rows)
    elif counted is not None:
        absorber = absorber.among_rows(counted)
    assert absorber.anchor is not None
    design, rise = replace(design, absorber=absorber), absorber.shares @ (effects - absorber.anchor)
    # The weights of rows on a bound are left tiny, as a level could otherwise have none.
    system = System.of(design, loss, np.append(fit.coefficients, effects))
    coefficients, effects = fit.coefficients.copy(), effects.copy()
    coefficients[: design.basis.size] += rise * design.basis.constant
    effects[absorber.first] -= rise
    inverse = system.absorbed(plain, held=True)
    return replace(
        fit,
        design=design,
        coefficients=coefficients,
        effects=effects,
        inverse=inverse,
        set_aside=aside,
    )


def _run_off(fit: Fit, absorber: Absorber) -> Flags | None:
    """Find the rows whose means have reached a bound with the help of the effects."""
    design, moments = fit.design, fit.design.moments
    on_bound = design.per_row(lambda chunk: (fit.curvature(chunk) == 0) & (chunk.weights > 0)) > 0
    if not on_bound.any():
        return None
    if on_bound.all():
        names = ", ".join(absorber.effects.names)
        raise ValueError(
            f"the cells and the effects of {names} predict the response perfectly (separation). "
            "Use fewer cells, or absorb less"
        )
    # A cell whose y is constant is separated on its own, and stays to be flagged.
    aside = on_bound & (moments.low[-1] < moments.high[-1])[design.cell]
    return aside if aside.any() else None


def moved_by(fit: Fit, lost: Flags) -> Flags:
    """Find the rows that some lost columns move, once the effects and the rest have adjusted.

    A column that is mostly absorbed is lost to rounding before its rows have quite reached a bound.
    """
    design, projection = fit.design, fit.inverse.projection
    assert projection is not None
    change = lost * np.random.default_rng(0).uniform(1, 2, len(lost))
    column = design.per_row(lambda chunk: chunk.rows.times(change))
    step = np.append(
        *absorbed_step(fit.inverse, column * projection.absorber.weights_of(slice(None)))
    )
    moves = np.abs(column - design.per_row(lambda chunk: linear_at(chunk, step)))
    return moves > _MOVED * moves.max()
