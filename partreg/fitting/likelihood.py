"""The likelihood of a fit in its cells, under the weights as they were given."""

from dataclasses import dataclass

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.solvers.base import Fit
from partreg.core.solvers.glm import Glm
from partreg.core.solvers.quantile import Quantile
from partreg.core.support.arrays import Floats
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


@dataclass(frozen=True, eq=False)
class GlmRows:
    """A GLM's rows. ``weights`` are those of one trial of one copy."""

    loss: Glm
    y: Floats
    mean: Floats
    weights: Floats
    copies: Floats
    trials: Floats

    @classmethod
    def of(cls, fit: Fit) -> "GlmRows":
        """Return the rows that a GLM was fitted to."""
        assert isinstance(fit.loss, Glm)
        rows = fit.design.sample
        weights, copies, trials = (
            np.ones(rows.n) if part is None else part
            for part in (rows.weights, rows.counts, rows.trials)
        )
        weights = weights * rows.weight_unit / (copies * trials)
        return cls(fit.loss, rows.y, fit.design.per_row(fit.fitted), weights, copies, trials)

    def pearson(self) -> float:
        """Return the weighted sum of the squared residuals over their variances."""
        squares = (self.y - self.mean) ** 2 / self.loss.variance(self.mean)
        return float(squares @ (self.weights * self.copies * self.trials))

    def log_likelihood(self, dispersion: float) -> float:
        """Return the log-likelihood, or NaN for a family that has only a variance."""
        from statsmodels.genmod import families

        if self.loss.quasi:
            return np.nan
        shape = {"alpha": self.loss.alpha, "var_power": self.loss.var_power}
        family = getattr(families, self.loss.family)(
            **{name: value for name, value in shape.items() if value is not None}
        )
        family.n = self.trials
        with np.errstate(all="ignore"):
            return float(family.loglike(self.y, self.mean, self.weights, self.copies, dispersion))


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
    fitted, solved = estimation.fitted, estimation.solved
    if fitted.schema.within is not None:
        return Unavailable(f"there is no likelihood or deviance: {NOT_A_MODEL}")
    fit, loss, n = solved.fit, fitted.loss, solved.fit.design.n
    left, record = deviances(estimation)[0], fitted.provenance
    unit, logs = _weighting(fit) if record.weights or record.trials else (1.0, 0.0)
    spare = n - fitted.rank or np.nan
    with np.errstate(divide="ignore"):
        # With the spread at its maximum likelihood, the scale of the weights drops out.
        spread = np.log(max(left, 0.0) / n) - logs / n
    if isinstance(loss, Quantile):
        laplace = n * (np.log(loss.level * (1 - loss.level)) - 1 - spread)
        return Likelihood(float(laplace), np.nan, unit)
    if not isinstance(loss, Glm) or (loss.family, loss.link) == ("Gaussian", "Identity"):
        normal = -n / 2 * (np.log(2 * np.pi) + 1 + spread)
        return Likelihood(float(normal), left * unit / spare, unit)
    rows = GlmRows.of(fit)
    scale = 1.0 if loss.known_dispersion else rows.pearson() / spare
    return Likelihood(rows.log_likelihood(scale), scale, unit)
