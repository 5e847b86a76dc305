"""The variance functions of GLMs, each with the loss that its quasi-likelihood gives.

statsmodels' deviances clip y / mean at rounding level, which flattens them where y is tiny and
stops a line search. They also hold terms in y alone that can swamp the rest.
"""

from dataclasses import dataclass

import numpy as np

from partreg.core.support.arrays import Flags, Floats

_EPSILON = float(np.finfo(np.float64).eps)
_TINY = float(np.finfo(np.float64).tiny)


@dataclass(frozen=True)
class PowerVariance:
    """A power of the mean: 0 for the normal, 1 for Poisson, 2 for gamma, 3 for inverse normal."""

    power: float

    def __call__(self, mean: Floats) -> Floats:
        """Return the variance."""
        return np.maximum(mean**self.power, _TINY)

    def log_slope(self, mean: Floats) -> Floats:
        """Return the derivative of the variance's logarithm."""
        return self.power / mean if self.power else np.zeros_like(mean)

    def allows(self, mean: Floats) -> Flags:
        """Tell which means the family can have."""
        return np.isfinite(mean) & ((mean > 0) | (self.power == 0))

    def loss(self, y: Floats, mean: Floats) -> Floats:
        """Return half the deviance, up to a term in y alone."""
        power = self.power
        if power == 0:
            return (y - mean) ** 2 / 2
        if power == 1:
            return mean - y * np.log(np.maximum(mean, _TINY))
        if power == 2:
            return y / mean + np.log(mean)
        pull = np.where(y == 0, 0.0, y * mean ** (1 - power))
        return mean ** (2 - power) / (2 - power) - pull / (1 - power)


@dataclass(frozen=True)
class BinomialVariance:
    """The variance of one trial. Its methods are those of ``PowerVariance``."""

    def __call__(self, mean: Floats) -> Floats:
        """Return the variance."""
        return np.maximum(mean * (1 - mean), _EPSILON)

    def log_slope(self, mean: Floats) -> Floats:
        """Return the derivative of the variance's logarithm."""
        return (1 - 2 * mean) / self(mean)

    def allows(self, mean: Floats) -> Flags:
        """Tell which means the family can have. Links round to 0 and 1 in their tails."""
        return (mean >= 0) & (mean <= 1)

    def loss(self, y: Floats, mean: Floats) -> Floats:
        """Return half the deviance, up to a term in y alone."""
        mean = np.clip(mean, _TINY, 1 - _EPSILON / 2)
        if not (y * (1 - y)).any():
            return -np.log(np.abs(1 - y - mean))
        return (y - 1) * np.log(1 - mean) - y * np.log(mean)


@dataclass(frozen=True)
class NegativeBinomialVariance:
    """The mean plus alpha times its square. Its methods are those of ``PowerVariance``."""

    alpha: float

    def __call__(self, mean: Floats) -> Floats:
        """Return the variance."""
        return np.maximum(mean * (1 + self.alpha * mean), _TINY)

    def log_slope(self, mean: Floats) -> Floats:
        """Return the derivative of the variance's logarithm."""
        return (1 + 2 * self.alpha * mean) / self(mean)

    def allows(self, mean: Floats) -> Flags:
        """Tell which means the family can have."""
        return np.isfinite(mean) & (mean > 0)

    def loss(self, y: Floats, mean: Floats) -> Floats:
        """Return half the deviance, up to a term in y alone."""
        return (y + 1 / self.alpha) * np.log1p(self.alpha * mean) - y * np.log(
            np.maximum(mean, _TINY)
        )


Variance = PowerVariance | BinomialVariance | NegativeBinomialVariance
