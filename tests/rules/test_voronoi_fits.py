"""Voronoi cells through the public interface."""

import numpy as np
import pandas as pd
import pytest

import partreg as pr


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 600))
    return pd.DataFrame({"y": a - 2 * b + noise, "a": a, "b": b, "w": rng.exponential(size=600)})


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ a + b"])
def test_estimates_are_the_weighted_means_of_the_cells(data, formula):
    res = pr.fit(formula, data, partition=pr.Voronoi(7), weights="w")
    means = data.groupby(np.asarray(res.apply(data))).apply(
        lambda rows: np.average(rows[["y", "a"]], axis=0, weights=rows["w"])
    )
    np.testing.assert_allclose(np.c_[res.params, res.partition.centers[:, 0]], np.stack(means))
    assert f"Clustering risk {res.partition.risk:.4g}" in str(res.summary())


def test_a_plane_is_reproduced(data):
    data["y"] = data["a"] - 2 * data["b"]
    res = pr.fit("y ~ a + b", data, partition=pr.Voronoi(9), degree=1)
    np.testing.assert_allclose(res.predict(data), data["y"], atol=1e-10)


def test_points_out_of_range_take_the_end_cells():
    data = pd.DataFrame({"x": np.arange(2, 10), "y": [1, 2, 1, 2, 5, 6, 5, 6]})
    res = pr.fit("y ~ x", data, partition=pr.Voronoi(2))
    assert res.cells["rule"].tolist() == ["x <= 5.5", "x > 5.5"]
    assert list(res.predict(pd.DataFrame({"x": [1, 10]}))) == [1.5, 5.5]


def test_dates_print_in_their_zone_and_a_missing_one_is_dropped():
    days = ["2020-01-01", "2020-01-03", "2020-03-01", "2020-03-03", None]
    when = pd.to_datetime(days).tz_localize("Asia/Tokyo")
    data = pd.DataFrame({"y": [1, 2, 3, 4, 5], "when": when, "z": [0, 0, 1, 1, 1]})
    assert pr.fit("y ~ when + z", data, partition=pr.Voronoi(2)).cells["rule"].tolist() == [
        "nearest (when = 2020-01-02 JST, z = 0)",
        "nearest (when = 2020-03-02 JST, z = 1)",
    ]


def test_many_weighted_rows_are_sampled_and_left_unchanged():
    rng = np.random.default_rng(0)
    x, y, weights = rng.random((20_000, 2)), rng.random(20_000), rng.random(20_000)
    before = x.copy()
    model = pr.PartitionRegression(y, x, partition=pr.Voronoi(4, effort="low"), weights=weights)
    centers = model.fit().partition.centers
    np.testing.assert_allclose(np.abs(centers - 0.5), 0.25, atol=0.03)
    np.testing.assert_array_equal(x, before)
