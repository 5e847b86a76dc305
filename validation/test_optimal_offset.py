"""The optimal offset of a grid, against trying every offset."""

import numpy as np
import pytest

from partreg.rules.cubic import Cubic
from validation.training import training_set


def risk(x, y, weights, width, offset):
    cubes = np.floor((x.T - offset) / width)
    cell = np.unique(cubes, axis=0, return_inverse=True)[1]
    means = np.bincount(cell, weights * y) / np.bincount(cell, weights)
    return np.sum(weights * (y - means[cell]) ** 2)


def distinct_offsets(values, width):
    phases = np.unique(np.round(values % width, 9) % width)
    return (phases + np.append(phases[1:], phases[0] + width)) / 2


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("decimals", [1, 8])
@pytest.mark.parametrize("spread", [0, 1, 8])
def test_no_shift_of_one_axis_has_less_risk(d, decimals, spread):
    """With one predictor that is every offset. ``spread`` is the SD of the log weights."""
    rng = np.random.default_rng([d, decimals, spread])
    for _ in range(15):
        n, width = rng.integers(2, 40), rng.choice([0.3, 1.0, 2.5, 20.0])
        x, y = rng.normal(size=(d, n)).round(decimals), rng.normal(size=n)
        weights = rng.lognormal(0, spread, n)
        found = Cubic(width, "optimal").build(training_set(x, y, weights))
        # The grid puts a decimal on an edge to its right, and so must plain division.
        offset = found.offset - 1e-10
        ours = risk(x, y, weights, width, offset)
        total = np.sum(weights * (y - np.average(y, weights=weights)) ** 2)
        for axis in range(d):
            best = min(
                risk(x, y, weights, width, np.where(np.arange(d) == axis, shifted, offset))
                for shifted in distinct_offsets(x[axis], width)
            )
            assert ours == pytest.approx(best, abs=1e-10 * total)
