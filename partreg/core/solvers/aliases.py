"""Which predictions the data identify, when controls or effects are collinear.

An alias is a change in the coefficients that moves no fitted value, such as raising some workers'
effects and lowering those of the only firms that employ them. A prediction is identified if no
alias moves it (Searle's estimability). There may be thousands, so random combinations stand in
for them: one that moves a prediction almost surely shows in these.
"""

from dataclasses import replace

import numpy as np

from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Design
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.solvers.normal_equations import regress
from partreg.core.support.arrays import Flags, Floats

# Aliases are scaled so that their columns vary by about 1.
MOVED = 1e-4
_DRAWS = 2
_NEGLIGIBLE = 1e-7


def find_aliases(fit: Fit) -> Floats:
    """Return aliases as columns over the coefficients and then the absorbed levels.

    Each dropped term has its own, so that it can be ignored where its column is not given.
    """
    design, absorber, dropped = fit.design, fit.design.absorber, dropped_controls(fit)
    levels = 0 if absorber is None else len(absorber.effects)
    found = [] if fit.trend is None else [fit.trend]
    tangled = absorber is not None and (len(absorber.levels) > 1 or fit.inverse.null.size > 0)
    if dropped.any() or tangled:
        search = AliasSearch(fit)
        spans = [span for span in design.controls.spans if dropped[span].any()]
        found += [search.of_controls(span) for span in spans * _DRAWS]
        found += [search.of_effects() for _ in range(_DRAWS * tangled)]
    aliases = np.reshape(found, (-1, design.size + levels)).T
    return aliases[:, aliases.any(axis=0)]


def dropped_controls(fit: Fit) -> Flags:
    """Flag the control columns that have rows, and yet were not fitted."""
    controls = fit.design.controls
    return ~fit.inverse.kept[fit.design.basis.size :] & ~controls.baseline & (controls.count > 0)


def column_spreads(design: Design) -> Floats:
    """Return the root mean square of each control column, or 1 where that is 0."""
    (squares,) = design.total(lambda chunk: (np.diag(chunk.rows.gram(chunk.weights).controls),))
    spread = np.sqrt(squares / design.moments.weight.sum())
    spread = np.maximum(spread, 1e-8 * abs(design.controls.origin))
    return np.where(spread == 0, 1.0, spread)


class AliasSearch:
    """Draws random aliases of a fit's design.

    Attributes
    ----------
    fit : Fit
        The least-squares fit of that design.
    units : ndarray, shape (N + L,)
        How far a change of 1 in each coefficient and effect moves the rows.
    """

    def __init__(self, fit: Fit) -> None:
        design, absorber = fit.design, fit.design.absorber
        self.fit = fit if fit.loss.is_quadratic else LeastSquares().fit(design)
        self._dropped = dropped_controls(fit) & dropped_controls(self.fit)
        levels = np.ones(0 if absorber is None else len(absorber.effects))
        self.units = np.concatenate([np.ones(design.basis.size), column_spreads(design), levels])
        self._generator = np.random.default_rng(0)

    def of_controls(self, columns: slice) -> Floats:
        """Return an alias that changes those of some control columns that were dropped."""
        start, dropped = np.zeros(len(self.units)), self._dropped[columns]
        own = start[self.fit.design.basis.size : self.fit.design.size]
        own[columns] = self._generator.uniform(1, 2, len(dropped)) * dropped
        return self._cleaned(start / self.units)

    def of_effects(self) -> Floats:
        """Return an alias among the absorbed effects and the curve."""
        null, draw = self.fit.inverse.null, self._generator.standard_normal
        change = null @ draw(null.shape[1])
        return self._cleaned(np.append(change, draw(len(self.units) - len(change))))

    def _cleaned(self, start: Floats) -> Floats:
        alias = _nearest_alias(self.fit, start)
        return np.where(np.abs(alias) * self.units < _NEGLIGIBLE, 0.0, alias)


def _nearest_alias(fit: Fit, start: Floats) -> Floats:
    """Return a change in the coefficients and effects, less the regression of what it moves."""
    coefficients, effects = np.split(start, [fit.design.size])
    if (absorber := fit.design.absorber) is not None:
        effects[absorber.first] -= absorber.shares @ effects
    moved = replace(fit, coefficients=coefficients, effects=effects)
    return start - np.concatenate(regress(fit.design, fit.inverse, moved.linear))
