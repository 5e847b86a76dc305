"""Generalised linear models: their families and links, and the rows that have no finite fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.solvers.absorber import Absorber
from partreg.core.solvers.base import Fit, level_start
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.design import Design
from partreg.core.solvers.deviance import Deviance
from partreg.core.solvers.glm_fixed_effects import anchored_to_rows, starting_effects, with_effects
from partreg.core.solvers.glm_rows import GlmRows
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.solvers.matrices import Blocks
from partreg.core.solvers.normal_equations import invert
from partreg.core.solvers.run_off import separated_rows
from partreg.core.solvers.scoring import FisherScoring, NewtonSystem
from partreg.core.solvers.separation import Separation, find_separations
from partreg.core.support.arrays import Flags, Floats

# Once converged, the loss of a row whose fit runs off to a bound of y is within this many
# tolerances of its least.
_AT_BOUND = 1e4
_SHORT_OF_BOUND = 1e-15


@dataclass(frozen=True)
class Glm(Deviance):
    """The deviance of a statsmodels family, minimised by Fisher scoring."""

    def likelihood(self, fit: Fit, log_loss: float, dispersion: float) -> tuple[float, float]:
        """Return the family's log-likelihood and dispersion."""
        if (self.family, self.link) == ("Gaussian", "Identity"):
            return LeastSquares().likelihood(fit, log_loss, dispersion)
        rows, spare = GlmRows.of(fit), fit.design.n - fit.rank or np.nan
        scale = 1.0 if self.known_dispersion else rows.pearson() / spare
        return rows.log_likelihood(scale), scale

    def averaging(self, absorber: Absorber, effects: Floats, rows: Sample) -> Absorber:
        """Return the absorber that holds these effects where they keep some rows' mean of y."""
        return anchored_to_rows(self, absorber, effects, rows)

    def screen(self, controls: Controls, sample: Sample) -> tuple[Self, Flags | None]:
        """Find the rows that single controls separate. Return the loss that records them too."""
        if not len(controls) or not (on_bound := self.on_bound(sample.y)).any():
            return self, None
        if np.ptp(sample.y) == 0:
            raise ValueError(
                f"the response is {sample.y[0]:g} in every row, so the controls have no finite "
                "estimates"
            )
        found, keep = find_separations(controls, sample, on_bound)
        return replace(self, separations=(*self.separations, *found)), ~keep if found else None

    def fit(self, design: Design) -> Fit:
        """Minimise the deviance. Rows that controls or effects help to separate get no weight."""
        if (direct := self._from_means(design)) is not None:
            return direct
        loss, aside = replace(self, bound_margin=0.0).screen(design.controls, design.sample)
        allowed = np.append(np.ones(design.basis.size, dtype=bool), ~design.controls.baseline)
        while True:
            fit, lost = loss._solve(_without(design, aside), allowed)
            rows = fit.set_aside
            if rows is None and lost.any():
                # Means may reach their bounds to within rounding, though the minimum is finite.
                every = fit.design.chunk(slice(None))
                rows = _to_set_aside(fit.design, (fit.curvature(every) == 0) & (every.weights > 0))
            if rows is not None:
                loss = replace(loss, separations=(*loss.separations, *_emptied_levels(fit, rows)))
                aside = rows if aside is None else aside | rows
            if not lost.any():
                assert isinstance(fit.loss, Glm)
                finished = replace(fit.loss, separations=loss.separations)
                return replace(fit, loss=finished, set_aside=aside)
            if rows is None:
                # Only the rows of separated cells bear on these columns.
                allowed = allowed & ~lost

    def _from_means(self, design: Design) -> Fit | None:
        """Return the fit without a pass over the rows, if it is each cell's proportion or count."""
        if self.family not in ("Binomial", "Poisson") or not design.is_cell_means:
            return None
        moments, overall = design.moments, design.mean_y
        top = 1.0 if self.family == "Binomial" else np.inf
        means = np.where(moments.count > 0, moments.mean[-1], overall)
        separated = (means <= 0) | (means >= top)
        has_limit = self.on_bound(means[separated]).all()
        if design.data.has("exposure") or not (has_limit and 0 < overall < top):
            return None
        # A separated cell stops short of its bound, as an iteration would.
        short = _SHORT_OF_BOUND * (1.0 if top == 1 else overall)
        means[separated] = means[separated].clip(short, top - short)
        levels = self.linear(means)
        curvature = moments.weight * self.response(levels, 1) ** 2 / self.variance(means)
        inverse = invert(design, Blocks.diagonal(curvature * ~separated))
        loss = replace(self, bound_margin=_AT_BOUND * short * bool(separated.any()))
        return Fit(design, loss, levels, inverse, separated=separated)

    def _solve(self, design: Design, allowed: Flags) -> tuple[Fit, Flags]:
        """Return the fit, and the control columns whose estimates run off to infinity."""
        start = self._start(design)
        if self.family != "Gaussian" and not self._power:
            start = np.append(start, starting_effects(self, design, start))
        elif design.absorber is not None:
            start = np.append(start, np.zeros(len(design.absorber.effects)))
        scoring = FisherScoring(design, self, start, allowed)
        loss = replace(self, bound_margin=_AT_BOUND * scoring.tolerance * self.has_zeros)
        (position, gram), supported = scoring.solve(loss), scoring.supported
        coefficients, effects = np.split(position, [design.size])
        plain = invert(design, gram, supported)
        lost, columns = supported & ~plain.kept, design.basis.columns
        separated = lost[columns].any(axis=1) | ~supported[columns].any(axis=1)
        separated &= design.moments.count > 0
        fit = Fit(design, loss, coefficients, plain, separated=separated)
        if design.absorber is not None or (lost | scoring.lost)[design.basis.size :].any():
            fit = replace(
                fit, set_aside=_to_set_aside(design, separated_rows(design, self, scoring))
            )
        if design.absorber is not None:
            fit = with_effects(self, replace(fit, effects=effects), scoring)
            lost = scoring.identified & ~fit.inverse.kept
        lost[: design.basis.size] = False
        if self.is_canonical or (design.is_cell_means and design.sample.exposure is None):
            return fit, lost
        # With absorbed effects no weight may be quite 0, as a whole level could then have none.
        exact = loss if design.absorber is None else self
        system = NewtonSystem.of(fit.design, exact, position, observed=True)
        observed = system.definite_inverse(plain.kept, fit.inverse, held=True)
        return replace(fit, observed=observed), lost

    def _start(self, design: Design) -> Floats:
        moments, overall = design.moments, np.array([design.mean_y])
        means = np.where(moments.count > 0, moments.mean[-1], overall)
        if self.has_zeros:
            top = 1 - 1e-12 if self.family == "Binomial" else np.inf
            overall = np.clip(overall if overall > 0 else overall + 1e-12, None, top)
            # One imagined row at the overall mean keeps every cell off the bounds.
            means = (means * moments.weight + overall) / (moments.weight + 1)
        if self._power != 1 and means.min() <= 0:
            raise ValueError(f"the {self.name} fit needs a positive mean in every cell")
        exposure = design.sample.mean_exposure
        levels, level = self.linear(means / exposure), self.linear(overall / exposure)[0]
        return level_start(design, levels, level)


def _without(design: Design, aside: Flags | None) -> Design:
    """Give some rows no weight. They keep their places, so that the clusters still match."""
    if aside is None:
        return design
    weights = design.sample.weights
    return design.reweighted(np.where(aside, 0.0, 1.0 if weights is None else weights))


def _to_set_aside(design: Design, separated: Flags) -> Flags | None:
    """Choose the separated rows to leave out, unless they are all that there is to fit."""
    if not separated.any():
        return None
    rows, moments = design.chunk(slice(None)), design.moments
    if not (others := ~separated & (rows.weights > 0)).any():
        terms = ["the controls"] * bool(len(design.controls))
        if design.absorber is not None:
            terms.append(f"the effects of {', '.join(design.absorber.effects.names)}")
        raise ValueError(
            f"the cells and {' and '.join(terms)} predict the response perfectly (separation). "
            "Use fewer cells, controls or effects"
        )
    # A cell whose y is constant is separated on its own, and stays to be flagged, less the rows of
    # any level that has nothing else to go on.
    aside = (moments.low[-1] < moments.high[-1])[design.cell]
    for levels in (*rows.rows.index, *(() if rows.levels is None else rows.levels)):
        aside |= (np.bincount(levels, others) == 0)[levels]
    aside &= separated
    return aside if aside.any() else None


def _emptied_levels(fit: Fit, aside: Flags) -> list[Separation]:
    """Return the controls' levels that lose all their rows, with the help of other columns."""
    rows, size = fit.design.chunk(slice(None)), len(fit.design.controls)
    before, after = (
        np.bincount(rows.rows.index[:, kept].ravel(), None, size) > 0
        for kept in (rows.weights > 0, (rows.weights > 0) & ~aside)
    )
    return [Separation(column) for column in np.flatnonzero(before & ~after).tolist()]
