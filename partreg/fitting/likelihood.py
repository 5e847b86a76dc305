"""The likelihood of a fit in its cells, under the weights as they were given."""

from dataclasses import dataclass

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.solvers.base import Fit
from partreg.fitting.estimation import Estimation, Part
from partreg.fitting.fitted import Unavailable
from partreg.fitting.parts import deviances

NOT_A_MODEL = "a sort with within= is an average over periods, and not a model of the rows"


@dataclass(frozen=True)
class Likelihood:
    """A log-likelihood, the dispersion, and what turns a loss into that of the weights as given."""

    log: float
    scale: float
    weight_unit: float


def _weighting(fit: Fit) -> tuple[float, float]:
    """Return what a weight of 1 was as given, and the sum of the logs of the copies' weights."""

    def totals(rows: Sample) -> tuple[float, int, float]:
        logs = np.zeros(rows.n) if rows.weights is None else np.log(rows.each(rows.weights))
        total = logs.sum() if rows.counts is None else logs @ rows.counts
        return rows.weight_unit * rows.n, rows.n, float(total)

    units, stored, logs = fit.design.data.total(totals)
    return units / stored, logs


@Part
def likelihood(estimation: Estimation) -> Likelihood | Unavailable:
    """Return the likelihood as statsmodels defines it, or the reason that there is none."""
    fitted, fit = estimation.fitted, estimation.fit
    if fitted.schema.within is not None:
        return Unavailable(f"there is no likelihood or deviance: {NOT_A_MODEL}")
    n = fit.design.n
    left, record = deviances(estimation)[0], fitted.provenance
    unit, logs = _weighting(fit) if record.weights or record.trials else (1.0, 0.0)
    spare = n - fitted.rank or np.nan
    with np.errstate(divide="ignore"):
        # With the spread at its maximum likelihood, the scale of the weights drops out.
        spread = np.log(max(left, 0.0) / n) - logs / n
    log, scale = fitted.loss.likelihood(fit, spread, left * unit / spare)
    return Likelihood(float(log), scale, unit)
