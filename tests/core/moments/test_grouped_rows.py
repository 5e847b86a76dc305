import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from partreg.core.moments.cells import cell_moments
from partreg.core.moments.grouping import Grouping


def keys(order):
    """Return keys that skip 3, over several chunks. Runs of one key take a path of their own."""
    key = np.random.default_rng(0).choice([0, 1, 2, 4, 5], 300_001).astype(np.int32)
    if order != "random":
        key.sort()
    if order == "nearly sorted":
        key[100::1000] = 5
    return key


@pytest.mark.parametrize("order", ["random", "sorted"])
def test_a_grouping_is_a_stable_sort(order):
    key = keys(order)
    grouping, expected = Grouping(key, 7), np.argsort(key, kind="stable")
    assert_array_equal(grouping.arrange(), expected)
    assert_array_equal(grouping.arrange(np.arange(len(key)) / 2), expected / 2)
    assert_array_equal(np.diff(grouping.starts), np.bincount(key, minlength=7))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("order", ["random", "sorted", "nearly sorted"])
def test_moments_match_those_of_each_cell_alone(order, weighted):
    key, rng = keys(order), np.random.default_rng(1)
    y, w = 1e9 + rng.normal(size=len(key)), rng.lognormal(size=len(key)) ** weighted
    found = cell_moments(key, 6, [y], w if weighted else None)
    for k, rows in pd.DataFrame({"y": y - 1e9, "w": w}).groupby(key):
        mean = np.average(rows.y, weights=rows.w)
        assert found.count[k] == len(rows)
        assert_allclose(found.weight[k], rows.w.sum())
        assert_allclose(found.mean[0, k] - 1e9, mean, atol=1e-6)
        assert_allclose(found.squares[0, k], rows.w @ (rows.y - mean) ** 2)
        assert (found.low[0, k] - 1e9, found.high[0, k] - 1e9) == (rows.y.min(), rows.y.max())
    assert (found.count[3], found.mean[0, 3], found.low[0, 3]) == (0, 0, np.inf)
