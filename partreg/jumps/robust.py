"""A jump with its robust bias correction (Calonico, Cattaneo and Titiunik 2014)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.data.schema import Terms
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.weighted_sums import variance_of_sum
from partreg.core.support.arrays import Floats
from partreg.core.support.parallel import run_all
from partreg.jumps.bandwidths import Neighbourhood, choose_bandwidths, pooled
from partreg.jumps.local import (
    LocalFit,
    TooFewRowsError,
    net_of_controls,
    side_name,
    sides_of,
    within,
)

# A difference this small, beside the values that it comes from, is rounding.
_ROUNDING = 1e-11


class NoFirstStageError(ValueError):
    """Take-up does not jump at a cutoff."""


class Jump(NamedTuple):
    """One cutoff's estimates. ``se`` is that of the corrected one."""

    estimate: float
    estimate_corrected: float
    se: float
    bandwidth: float
    bias_bandwidth: float
    n_left: int
    n_right: int


@dataclass(frozen=True, eq=False)
class Cutoff:
    """The rows about one cutoff, and how its jump is to be estimated.

    Attributes
    ----------
    sample : Sample
        Its x is the distance from the cutoff.
    take_up : ndarray, shape (n,), optional
        In a fuzzy design, the treatment that each row received.
    controls : Terms
    errors : ErrorType
    deriv : int
        The derivative that jumps. The local polynomials have one degree more.
    """

    sample: Sample
    take_up: Floats | None
    controls: Terms
    errors: ErrorType
    deriv: int

    def _sides(self, sample: Sample, bandwidth: float) -> tuple[Sample, Sample]:
        return sides_of(net_of_controls(sample, self.controls, self.deriv + 1, bandwidth))

    def _step(self, y: Floats, bandwidth: float) -> float:
        """Return the uncorrected jump in some variable."""
        sides = self._sides(within(replace(self.sample, y=y), bandwidth), bandwidth)
        left, right = (LocalFit(s, self.deriv + 1, bandwidth).derivative(self.deriv) for s in sides)
        return right - left

    def _linearised(self, bandwidth: float) -> tuple[float, Sample]:
        """Return a fuzzy jump, and rows whose sharp jump is its error by the delta method."""
        y, take_up = self.sample.y, self.take_up
        if take_up is None:
            return 0.0, self.sample
        first = self._step(take_up, bandwidth)
        if abs(first) * bandwidth**self.deriv <= _ROUNDING * np.abs(take_up).max():
            raise NoFirstStageError
        ratio = self._step(y, bandwidth) / first
        return ratio, replace(self.sample, y=(y - ratio * take_up) / first)

    def bandwidths(self, around: Neighbourhood) -> tuple[float, float]:
        """Return the bandwidths of least mean squared error, for the jump and for its bias."""

        def pilot_sides(y: Floats, *, alone: bool) -> tuple[Sample, Sample]:
            rows = replace(self.sample, y=y)
            rows = net_of_controls(rows, self.controls, self.deriv + 1, around.pilot)
            return sides_of(pooled(rows, around, alone=alone))

        take_up: tuple[Sample, ...] = ()
        if (taken := self.take_up) is not None:
            near, right = np.abs(x := self.sample.x[0]) < around.pilot, x >= 0
            # Where take-up is constant on one side, y alone sets the bandwidths.
            if np.ptp(taken[near & right]) and np.ptp(taken[near & ~right]):
                take_up = pilot_sides(taken, alone=False)
        sides = pilot_sides(self.sample.y, alone=not take_up)
        return choose_bandwidths(sides, take_up, around, self.deriv, self.errors)

    def jump(self, bandwidth: float, bias_bandwidth: float) -> Jump:
        """Estimate the jump, and correct it by the next derivative of a fit of one degree more."""
        degree, (ratio, sample) = self.deriv + 1, self._linearised(bandwidth)
        sample = within(sample, max(bandwidth, bias_bandwidth))
        if not sample.n:
            raise TooFewRowsError(f"there are none within {bandwidth:.4g}")

        def limit(side: Sample) -> tuple[float, float, float, int]:
            """Return one side's estimate, its bias, the corrected one's variance, and its rows."""
            main = LocalFit(side, degree, bandwidth)
            curved = LocalFit(side, degree + 1, bias_bandwidth)
            loadings = main.loadings(self.deriv)
            factor = main.bias_factor(loadings)
            loadings -= factor * curved.loadings(degree + 1)
            _require_units(side)
            variance = variance_of_sum(curved.fit, loadings, self.errors)
            bias = factor * curved.derivative(degree + 1)
            return main.derivative(self.deriv), bias, variance, main.rows

        left, right = run_all(limit, self._sides(sample, bandwidth))
        estimate, bias = ratio + right[0] - left[0], right[1] - left[1]
        variance, counts = left[2] + right[2], (left[3], right[3])
        se = np.sqrt(variance)
        noise = _ROUNDING * np.abs(sample.y).max() / bandwidth**self.deriv / sample.nobs
        se = se if se > noise else np.nan
        return Jump(estimate, estimate - bias, se, bandwidth, bias_bandwidth, *counts)


def _require_units(side: Sample) -> None:
    """Refuse a side whose residuals sum to 0 in its only cluster or period."""
    for kind, ways in (("cluster", side.clusters), ("period", side.periods)):
        if ways is not None and (np.ptp(np.atleast_2d(ways), axis=1) == 0).any():
            raise TooFewRowsError(f"those on its {side_name(side)} are all in one {kind}")
