"""Tests about the whole curve: polynomial form, shape, and equality between groups."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from partreg.inference.process import Process
from partreg.support.arrays import Floats, Integers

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


def differences(curves: Process, groups: int) -> Process:
    """Return the differences between all pairs of curves, joined at the same points."""
    own = np.arange(len(curves.estimate)).reshape(groups, -1)
    points = np.hstack([np.array(pair) for pair in combinations(own, 2)])
    return curves.combine(points, np.broadcast_to([[1.0], [-1.0]], points.shape))


def equality_test(gaps: Process, seed: int) -> CurveTest:
    """Test that the differences between groups are 0, wherever two of them have data."""
    if not len(gaps.usable):
        raise ValueError("the groups have no values of x in common at which both have an error")
    return _run("the groups have the same curve", gaps, seed)
