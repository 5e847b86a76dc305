"""What the controls and absorbed effects leave unknown about the curve.

The solver drops a column that earlier ones explain. That is harmless among controls, and for a
whole control that is a function of the cells, as the fit is then the one without it. Anywhere else
the curve would depend on which column happened to come last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.solvers.aliases import MOVED, AliasSearch, column_spreads, dropped_controls
from partreg.core.solvers.base import Fit
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.design import Design
from partreg.core.solvers.normal_equations import invert, largest_linked_set, regress
from partreg.core.solvers.scoring import linear_at
from partreg.core.solvers.trends import free_trend
from partreg.core.support.arrays import Flags, Floats, Integers

# The search for a size and the conclusion ask about the same fit, and the answer costs a solve.
_ALIASES: WeakKeyDictionary[Fit, list[tuple[slice, Floats]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Confounding:
    """Changes in the curve that the controls and effects can make up for.

    Attributes
    ----------
    exact : list of ndarray, shape (N + L,)
        Changes in the coefficients and effects that move no fitted value.
    trend : ndarray, shape (N + L,), optional
        One that would move none if the cells were narrower. It leaves no level of the curve known.
    """

    exact: list[Floats]
    trend: Floats | None = None

    @classmethod
    def of(cls, fit: Fit, axes: Sequence[int] = ()) -> "Confounding":
        """Examine a fit, and look for a trend in those of the predictors ``axes`` that it uses."""
        design, allowed = fit.design, ~fit.design.controls.baseline
        if fit not in _ALIASES:
            _ALIASES[fit] = _aliases_with_curve(fit)
        exact = []
        for span, alias in _ALIASES[fit]:
            if _is_function_of_cells(fit, span, alias):
                allowed[span] = False
            else:
                exact.append(alias)
        used = np.intersect1d(axes, _axes_in_use(design)).astype(np.intp)
        found = free_trend(design, used, allowed) if design.is_adjusted and len(used) else None
        return cls(exact, None if found is None else _against_curve(design, found))

    @property
    def changes(self) -> list[Floats]:
        """The exact changes and any trend."""
        return self.exact if self.trend is None else [*self.exact, self.trend]

    def linked_controls(self, design: Design) -> Controls:
        """Return the controls with their means over the main body of cells that move together."""
        controls, basis = design.controls, design.basis
        if not self.exact or self.trend is not None:
            return controls
        values = basis.at_centers()
        values = values if basis.owner is None else values * (basis.owner == 0)[:, np.newaxis]
        moves = (values.T * np.sum(self.exact, axis=0)[basis.columns]).sum(axis=1)
        linked = largest_linked_set(moves, design.moments.weight)

        def sums(rows: Sample) -> tuple[Any, ...]:
            inside, exposed = linked[design.locate(rows)], rows.rates[1]
            weights = np.where(inside, 1.0 if exposed is None else exposed, 0.0)
            return Controls.sums(controls.terms, replace(rows, weights=weights))

        total, _, weight, _ = design.data.total(sums)
        return replace(controls, mean=total / weight - controls.origin)

    def marked(self, fit: Fit, at: Floats) -> Fit:
        """Return the fit with these changes among the free directions of its curve at ``at``."""
        if not self.changes:
            return fit
        design, size = fit.design, fit.design.basis.size
        null = np.array(self.changes).T[: design.size]
        level = np.append(design.basis.constant, np.zeros(len(at)))[:, np.newaxis]
        null = null + level * (design.controls.mixed(at) @ null[size:])
        trend = self.trend
        if trend is not None:
            null = np.hstack([null, level])
            # A prediction is unknown if the trend moves it further than any of the rows.
            move = partial(linear_at, position=trend)
            moves = design.cell_moments(lambda chunk: [np.abs(move(chunk))])
            trend = trend * MOVED / max(1.001 * moves.high.max(), MOVED)
        inverse = replace(fit.inverse, null=np.hstack([fit.inverse.null, null]))
        return replace(fit, inverse=inverse, trend=trend)

    def names(self, design: Design) -> list[str]:
        """Name the controls and absorbed effects that take part."""
        terms, size, absorber = design.controls.terms, design.basis.size, design.absorber
        found = [
            ":".join(terms.variables[row].name for row in term)
            for term, span in zip(terms.products, design.controls.spans, strict=True)
            if any(change[size:][span].any() for change in self.changes)
        ]
        if absorber is not None and any(_moves_effects(design, each) for each in self.changes):
            found += [f"the effects of {' and '.join(absorber.effects.names)}"]
        return found


def _aliases_with_curve(fit: Fit) -> list[tuple[slice, Floats]]:
    """Return the columns of each dropped term whose alias bends the curve, with that alias."""
    if not (dropped := dropped_controls(fit)).any():
        return []
    search, basis = AliasSearch(fit), fit.design.basis
    inverse = search.fit.inverse
    # A change of level, or one that the curve was free to make anyway, is no bend.
    harmless = np.column_stack([basis.constant, inverse.null[: basis.size]])
    present = inverse.kept[: basis.size] | harmless[:, 1:].any(axis=1)

    def bends(alias: Floats) -> bool:
        own = alias[: basis.size][present]
        left = own - harmless[present] @ np.linalg.lstsq(harmless[present], own)[0]
        return bool((np.abs(left) > MOVED).any())

    if not bends(search.of_controls(slice(None))):
        return []
    spans = [span for span in fit.design.controls.spans if dropped[span].any()]
    return [(span, alias) for span in spans if bends(alias := search.of_controls(span))]


def _moves_effects(design: Design, change: Floats) -> bool:
    absorber = design.absorber
    return absorber is not None and bool(np.ptp(absorber.by_row(change[design.size :])) > MOVED)


def _is_function_of_cells(fit: Fit, span: slice, alias: Floats) -> bool:
    """Tell whether a whole term was dropped, for a relation in which only the curve takes part."""
    controls = slice(fit.design.basis.size, fit.design.size)
    kept = fit.inverse.kept[controls]
    alone = not (kept[span].any() or alias[controls][kept].any())
    return alone and not _moves_effects(fit.design, alias)


def _axes_in_use(design: Design) -> Integers:
    """Return the predictors that have slopes, or along which some cells lie apart."""
    moments, occupied = design.moments, design.moments.count > 0
    apart = moments.low[:-1, occupied].max(axis=1) > moments.high[:-1, occupied].min(axis=1)
    return np.flatnonzero(apart | design.basis.exponents.any(axis=0))


def _against_curve(design: Design, adjustment: Floats) -> Floats:
    """Return a change in the controls and effects, with the curve's that best offsets it."""
    change = np.append(np.zeros(design.basis.size), adjustment)
    controls = change[design.basis.size : design.size]
    controls[np.abs(controls) * column_spreads(design) < MOVED] = 0.0
    own: Flags = np.zeros(design.size, dtype=bool)
    own[design.coefficients_of(0)] = True
    (gram,) = design.total(lambda chunk: (chunk.rows.gram(chunk.weights),))
    offset, _ = regress(design, invert(design, gram, own), partial(linear_at, position=change))
    change[: design.size] -= offset
    return change
