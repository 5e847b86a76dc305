"""Tests on a process: that it is 0, that it keeps to bounds, and that groups do not differ."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from partreg.bands.process import Process
from partreg.core.support.arrays import Floats


@dataclass(frozen=True)
class CurveTest:
    """The result of a test on the whole curve.

    Attributes
    ----------
    null : str
        The hypothesis, which a small p-value rejects.
    statistic : float
        The largest studentised departure from it, on the normal scale.
    pvalue : float
        Simulated, so never below one in the number of draws.
    """

    null: str
    statistic: float
    pvalue: float

    def __str__(self) -> str:
        return f"H0: {self.null}. Statistic {self.statistic:.3f}, p-value {self.pvalue:.4f}"


def supremum_test(null: str, process: Process, seed: int, *, two_sided: bool = True) -> CurveTest:
    """Test that every estimand is 0, or if not ``two_sided``, at most 0."""
    if not len(process.usable):
        raise ValueError(f"the fit has too few cells with standard errors to test that {null}")
    return CurveTest(null, *process.test(seed, two_sided=two_sided))


def bound_test(null: str, process: Process, ends: Floats, seed: int) -> CurveTest:
    """Test that every estimand lies between two ends, either of which may be infinite."""
    sides, points = np.isfinite(ends), np.arange(len(process.se))
    signs = np.array([-1.0, 1.0])[sides].repeat(len(points))
    if not sides.any():
        return CurveTest(null, -np.inf, 1.0)
    beyond = process.combine(np.tile(points, (1, sides.sum())), signs[np.newaxis])
    beyond = replace(beyond, estimate=beyond.estimate - signs * ends[sides].repeat(len(points)))
    return supremum_test(null, beyond, seed, two_sided=False)


def differences(curves: Process, groups: int) -> Process:
    """Return the differences between all pairs of curves, joined at the same points."""
    own = np.arange(len(curves.estimate)).reshape(groups, -1)
    points = np.hstack([np.array(pair) for pair in combinations(own, 2)])
    return curves.combine(points, np.broadcast_to([[1.0], [-1.0]], points.shape))


def comparison_test(null: str, contrasts: Process, seed: int, sign: int) -> CurveTest:
    """Test that differences between groups are 0, or with a ``sign``, nowhere of that sign."""
    if not sign:
        return supremum_test(null, contrasts, seed)
    return bound_test(
        null, contrasts, np.array([-np.inf, 0.0] if sign > 0 else [0.0, np.inf]), seed
    )
