"""How far out a wild y lies does not matter to a quantile fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import partreg as pr


def rows(tied):
    rng = np.random.default_rng(0)
    x, z, w = rng.random((3, 3_000))
    y = np.sin(5 * x) + rng.normal(size=3_000)
    return pd.DataFrame({"x": x, "z": z, "w": w, "y": np.round(y / 3) if tied else y})


@pytest.mark.parametrize("wild", [99_999_999, -1e18])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ x", {"degree": 1, "controls": "w"}),
        ("y ~ x", {"degree": 2, "smoothness": 2}),
        ("y ~ x + z", {}),
        ("y ~ x + z", {"partition": pr.Tree()}),
    ],
)
def test_one_wild_y_barely_moves_the_errors_or_the_size(formula, options, tied, wild):
    data = rows(tied)
    mild, spoilt = (
        pr.fit(formula, data.assign(y=data.y.mask(data.index == 7, y)), quantile=0.5, **options)
        for y in (4 * np.sign(wild), wild)
    )
    assert abs(len(spoilt.cells) - len(mild.cells)) <= 1
    assert_allclose(spoilt.cells.se.median(), mild.cells.se.median(), rtol=0.1)
    assert spoilt.cells.se.max() < 3 * mild.cells.se.max()


def test_a_fit_that_reaches_the_wild_values_is_still_exact():
    data = rows(tied=False)
    data["y"] = np.where(data.x > 0.9, 1e9 * data.x, data.y)
    results = pr.fit("y ~ x", data, partition=pr.Edges([0.9]), degree=1, quantile=0.5)
    assert_allclose(results.predict([0.92, 0.99]), [0.92e9, 0.99e9])


@pytest.mark.parametrize("level", [0.01, 0.99])
def test_an_automatic_size_leaves_rows_beyond_an_extreme_quantile(level):
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    y = x + 10 * rng.normal(size=len(x))
    results = pr.fit("y ~ x", {"x": x[:600], "y": y[:600]}, quantile=level)
    assert np.mean(y[600:] <= results.predict(x[600:])) == pytest.approx(level, abs=0.015)
