"""Which predictions the data identify, when controls or effects are collinear.

An alias is a change in the coefficients that moves no fitted value, such as raising some workers'
effects and lowering those of the only firms that employ them. A prediction is identified if no
alias moves it (Searle's estimability). There may be thousands, so random combinations stand in
for them: one that moves a prediction almost surely shows in these.
"""

from dataclasses import replace

import numpy as np

from partreg.solvers.base import Fit
from partreg.solvers.least_squares import LeastSquares
from partreg.solvers.normal_equations import regress
from partreg.support.arrays import Floats

# Aliases are scaled so that their columns vary by about 1.
MOVED = 1e-4
_DRAWS = 2
_NEGLIGIBLE = 1e-7


def find_aliases(fit: Fit) -> Floats:
    """Return aliases as columns over the coefficients and then the absorbed levels.

    Each dropped term has its own, so that it can be ignored where its column is not given.
    """
    design, size = fit.design, fit.design.basis.size
    controls, absorber = design.controls, design.absorber
    levels = 0 if absorber is None else len(absorber.effects)
    dropped = ~fit.inverse.kept[size:] & ~controls.baseline & (controls.count > 0)
    tangled = absorber is not None and (len(absorber.levels) > 1 or fit.inverse.null.size > 0)
    if not dropped.any() and not tangled:
        return np.empty((design.size + levels, 0))
    fit = fit if fit.loss.is_quadratic else LeastSquares().fit(design)
    (squares,) = design.total(lambda chunk: (np.diag(chunk.rows.gram(chunk.weights).controls),))
    spread = np.maximum(np.sqrt(squares / design.moments.weight.sum()), 1e-8 * abs(controls.origin))
    spread[spread == 0] = 1.0
    generator, starts = np.random.default_rng(0), []
    for span in [span for span in controls.spans if dropped[span].any()] * _DRAWS:
        starts.append(start := np.zeros(design.size + levels))
        start[size:][span] = generator.uniform(1, 2, len(spread[span])) * (dropped / spread)[span]
        start[size:][span] *= ~fit.inverse.kept[size:][span]
    for _ in range(_DRAWS * tangled):
        change = fit.inverse.null @ generator.standard_normal(fit.inverse.null.shape[1])
        starts.append(np.append(change, generator.standard_normal(levels)))
    aliases = np.column_stack([_nearest_alias(fit, start) for start in starts])
    units = np.concatenate([np.ones(size), spread, np.ones(levels)])
    aliases[np.abs(aliases) * units[:, np.newaxis] < _NEGLIGIBLE] = 0.0
    return aliases[:, aliases.any(axis=0)]


def _nearest_alias(fit: Fit, start: Floats) -> Floats:
    """Return a change in the coefficients and effects, less the regression of what it moves."""
    coefficients, effects = np.split(start, [fit.design.size])
    if (absorber := fit.design.absorber) is not None:
        effects[absorber.first] -= absorber.shares @ effects
    moved = replace(fit, coefficients=coefficients, effects=effects)
    return start - np.concatenate(regress(fit.design, fit.inverse, moved.linear))
