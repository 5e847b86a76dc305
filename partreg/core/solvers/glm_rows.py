"""A GLM's rows as statsmodels weighs them, for its likelihood and its dispersion."""

from dataclasses import dataclass

import numpy as np

from partreg.core.solvers.base import Fit
from partreg.core.solvers.deviance import Deviance
from partreg.core.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class GlmRows:
    """A GLM's rows. ``weights`` are those of one trial of one copy."""

    loss: Deviance
    y: Floats
    mean: Floats
    weights: Floats
    copies: Floats
    trials: Floats

    @classmethod
    def of(cls, fit: Fit) -> "GlmRows":
        """Return the rows that a GLM was fitted to."""
        assert isinstance(fit.loss, Deviance)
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
