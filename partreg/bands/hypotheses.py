"""Tests about the whole curve: its form, its shape, its bounds, and differences between groups."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from partreg.bands.process import Process
from partreg.core.support.arrays import Floats, Integers

SHAPES = ("increasing", "decreasing", "convex", "concave")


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


def _run(null: str, process: Process, seed: int, *, two_sided: bool = True) -> CurveTest:
    if not len(process.usable):
        raise ValueError(f"the fit has too few cells with standard errors to test that {null}")
    return CurveTest(null, *process.test(seed, two_sided=two_sided))


def _monomials(x: Floats, exponents: Integers) -> Floats:
    centred = x - np.median(x, axis=1, keepdims=True)
    scaled = centred / np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)
    return (scaled.T[:, np.newaxis] ** exponents).prod(axis=2)


def polynomial_test(
    process: Process, x: Floats, exponents: Integers, seed: int, breaks: Floats
) -> CurveTest:
    """Test that the curve at points x is a polynomial with these monomials between its breaks."""
    _, side = np.unique(np.searchsorted(breaks, x[0], side="right"), return_inverse=True)
    columns = np.zeros((len(side), side.max() + 1, len(exponents)))
    for own in range(side.max() + 1):
        columns[side == own, own] = _monomials(x[:, side == own], exponents)
    null = f"the curve is a polynomial of degree {exponents.sum(axis=1).max()}"
    null += " on each side of a break" * bool(len(breaks))
    return _run(null, process.without(columns.reshape(len(side), -1)), seed)


def shape_test(
    process: Process, x: Floats, shape: str, seed: int, reverse: bool = False
) -> CurveTest:
    """Test a shape through the signs of divided differences over every span of increasing x.

    Short spans give the derivative. Long ones find a gentle violation that it is too noisy for.
    If ``reverse``, the curve falls where the process rises.
    """
    usable, order = process.usable, 1 + (shape in ("convex", "concave"))
    spans = []
    for power in range(len(usable).bit_length()):
        step = 1 << power
        first = np.arange(0, max(len(usable) - order * step, 0), max(step // 4, 1))
        spans.append(first + step * np.arange(order + 1)[:, np.newaxis])
    points = usable[np.hstack([np.empty((order + 1, 0), dtype=np.intp), *spans])]
    if order == 1:
        rise = np.broadcast_to([[-1.0], [1.0]], points.shape) * (-1 if reverse else 1)
    else:
        left, middle, right = x[points]
        share = (middle - left) / (right - left)
        rise = np.array([1 - share, -np.ones_like(share), share])
    violation = -rise if shape in ("increasing", "convex") else rise
    return _run(f"the curve is {shape}", process.combine(points, violation), seed, two_sided=False)


def model_test(process: Process, values: Floats, seed: int) -> CurveTest:
    """Test that the curve has these values."""
    gaps = replace(process, estimate=process.estimate - values)
    return _run("the curve is the given function", gaps, seed)


def bound_test(null: str, process: Process, ends: Floats, seed: int) -> CurveTest:
    """Test that every estimand lies between two ends, either of which may be infinite."""
    sides, points = np.isfinite(ends), np.arange(len(process.se))
    signs = np.array([-1.0, 1.0])[sides].repeat(len(points))
    if not sides.any():
        return CurveTest(null, -np.inf, 1.0)
    beyond = process.combine(np.tile(points, (1, sides.sum())), signs[np.newaxis])
    beyond = replace(beyond, estimate=beyond.estimate - signs * ends[sides].repeat(len(points)))
    return _run(null, beyond, seed, two_sided=False)


def differences(curves: Process, groups: int) -> Process:
    """Return the differences between all pairs of curves, joined at the same points."""
    own = np.arange(len(curves.estimate)).reshape(groups, -1)
    points = np.hstack([np.array(pair) for pair in combinations(own, 2)])
    return curves.combine(points, np.broadcast_to([[1.0], [-1.0]], points.shape))


def comparison_test(null: str, gaps: Process, seed: int, sign: int) -> CurveTest:
    """Test that differences between groups are 0, or with a ``sign``, nowhere of that sign."""
    if not sign:
        return _run(null, gaps, seed)
    return bound_test(null, gaps, np.array([-np.inf, 0.0] if sign > 0 else [0.0, np.inf]), seed)
