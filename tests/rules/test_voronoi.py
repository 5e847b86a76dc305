import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial import KDTree

from partreg.core.data.variables import Variable
from partreg.core.support import parallel
from partreg.rules.voronoi import Voronoi
from validation.clouds import CLOUDS
from validation.training import cells_of, training_set

EFFORTS = ["low", "medium", "high"]


def build(x, *arguments, weights=None, seed=0, **options):
    return Voronoi(*arguments, **options).build(training_set(x, weights=weights, seed=seed))


@given(
    arrays(int, st.tuples(st.integers(1, 3), st.integers(1, 40)), elements=st.integers(0, 5)),
    st.integers(1, 30),
    st.sampled_from(EFFORTS),
    st.randoms(),
)
def test_every_cell_is_occupied_and_row_order_changes_nothing(x, cells, effort, random):
    rule, order = Voronoi(cells, effort=effort), random.sample(range(x.shape[1]), x.shape[1])
    cell = cells_of(rule, x)
    assert set(cell) == set(range(min(cells, np.unique(x, axis=1).shape[1])))
    np.testing.assert_array_equal(cells_of(rule, x[:, order]), cell[order])


@pytest.mark.parametrize("shape", CLOUDS)
@pytest.mark.parametrize("d", [1, 2, 6])
def test_centres_are_the_weighted_means_of_their_cells(shape, d):
    rng = np.random.default_rng(d)
    x, weights = CLOUDS[shape](rng, d, 1500), rng.exponential(size=1500)
    partition = build(x, 10, weights=weights)
    cell = partition.assign(x.T)
    means = [np.average(x[:, cell == c], axis=1, weights=weights[cell == c]) for c in range(10)]
    np.testing.assert_allclose(partition.centers, means, atol=1e-10)
    assert (np.diff(partition.centers[:, 0]) >= 0).all()
    variance = np.diag(np.atleast_2d(np.cov(x, aweights=weights, ddof=0)))
    distance = ((x.T - partition.centers[cell]) ** 2 / variance).sum(axis=1)
    assert partition.risk == pytest.approx(np.average(distance, weights=weights))


@pytest.mark.parametrize("n", [300, 20_000])
@pytest.mark.parametrize("shape", CLOUDS)
@pytest.mark.parametrize("d", [1, 3])
def test_offsets_units_and_the_scale_of_weights_leave_the_cells_alone(d, shape, n):
    rng = np.random.default_rng(n)
    x, weights = CLOUDS[shape](rng, d, n) + 1e9 - 1e9, rng.exponential(size=n)
    rule = Voronoi(8)
    cell = cells_of(rule, x, weights=weights)
    for moved, scaled in [(x + 1e9, weights), (x * np.c_[[1e-7, 3, 1e5][:d]], 1e-6 * weights)]:
        np.testing.assert_array_equal(cells_of(rule, moved, weights=scaled), cell)


@pytest.mark.parametrize("d", [1, 2])
def test_whole_weights_are_repeated_rows(d):
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=(d, 200)), rng.integers(1, 5, size=200)
    repeated = build(np.repeat(x, counts, axis=1), 7)
    np.testing.assert_allclose(build(x, 7, weights=counts).centers, repeated.centers)


@pytest.mark.parametrize("d", [1, 2])
def test_negligible_weights_are_harmless(d):
    x = np.tile([0.0, 1, 2, 3, 10, 11], (d, 1))
    partition = build(x, 2, weights=np.array([1, 1e-30, 1e-30, 1, 1, 1]))
    np.testing.assert_allclose(partition.centers[:, 0], [1.5, 10.5])


@pytest.mark.parametrize(
    ("x", "cells", "counts"),
    [
        ([0] * 100 + [1] * 101, 2, [100, 101]),
        ([0, 0, 0, 1, 1, 2, 2, 3, 3, 4], 5, [3, 2, 2, 2, 1]),
        ([7] * 9, 4, [9]),
        ([[7] * 9, [0.1] * 9], None, [9]),
        ([[7] * 4, [0, 1, 10, 11]], 2, [2, 2]),
        (np.float32([0, 0.42358226]), 2, [1, 1]),
        ([1, np.nextafter(1, 2)], 1_000_000, [1, 1]),
        ([[1, 0], [0, 1]], 1_000_000, [1, 1]),
    ],
)
def test_ties_constants_and_more_centres_than_points(x, cells, counts):
    assert np.bincount(cells_of(Voronoi(cells), x)).tolist() == counts


@pytest.mark.parametrize("cells", [30, 31, 500])
def test_rare_points_get_centres_though_a_sample_would_miss_them(cells):
    x = np.random.default_rng(0).integers(2, size=(2, 200_000)).astype(float)
    x[0, :27] = 1e-4 * np.arange(1, 28)
    partition = build(x, cells, effort="low")
    assert set(partition.assign(x.T)) == set(range(min(cells, 31)))


@pytest.mark.parametrize("effort", EFFORTS)
def test_small_distant_groups_and_outliers_are_found_among_many_rows(effort):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(6), [60_000, 3000, 100, 5, 1, 1])
    places = np.array([[0, 50, 0, -900, 1e4, 1e8], [0, 0, 200, 0, 1e4, 0]])
    x = places[:, group] + rng.normal(size=(2, len(group)))
    partition = build(x, 6, standardize=False, effort=effort)
    assert len(set(zip(group, partition.assign(x.T), strict=True))) == 6
    assert partition.risk == pytest.approx(2, rel=0.02)


def test_thousands_of_centres_come_near_a_hexagonal_lattice():
    x = np.random.default_rng(0).random((2, 60_000))
    partition = build(x, 2000, standardize=False)
    distance, cell = KDTree(partition.centers).query(x.T)
    np.testing.assert_array_equal(partition.assign(x.T), cell)
    assert len(set(cell)) == 2000
    assert partition.risk == pytest.approx(np.mean(distance**2))
    assert partition.risk < 5 / (18 * np.sqrt(3)) / 2000


def test_more_effort_lowers_the_risk():
    x = np.random.default_rng(0).random((3, 20_000))
    low, medium, high = (build(x, 40, effort=effort).risk for effort in EFFORTS)
    assert low > medium > high


def test_the_seed_decides_the_result_and_threads_do_not(monkeypatch):
    x = np.random.default_rng(0).random((3, 70_000))
    first = build(x, 20, effort="low")
    assert build(x, 20, effort="low", seed=1) != first
    monkeypatch.setattr(parallel, "thread_count", lambda: 1)
    assert build(x, 20, effort="low") == first


def test_only_one_dimension_is_called_optimal():
    line, plane = build([0, 2, 10, 12], 2, standardize=False), build([[0, 2], [0, 6]], 1)
    assert line.optimal
    assert line.remarks() == ["Clustering risk 1: proved optimal."]
    assert not plane.optimal
    assert plane.remarks() == [
        "Clustering risk 2 in standard units: found by local search, not proved optimal."
    ]


@pytest.mark.parametrize("d", [1, 2])
def test_the_automatic_size_follows_the_signal_and_not_the_units_of_y(d):
    rng = np.random.default_rng(0)
    x, noise = rng.random((d, 2000)), rng.normal(size=2000)
    weak, strong, rescaled = (
        Voronoi().build(training_set(x, y))
        for y in (noise + x[0], noise + 20 * x[0], 1e9 + 1e3 * (noise + 20 * x[0]))
    )
    assert 3 * weak.n_cells < strong.n_cells < 2000 / np.log(2000)
    assert rescaled == strong


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cells": 0}, "cells must be at least 1"),
        ({"cells": 2.5}, "cells must be a whole number"),
        ({"cells": 10**7}, "limit of 1,000,000"),
        ({"effort": "most"}, "effort must be one of 'low', 'medium', 'high'"),
        ({"standardize": "no"}, "standardize must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Voronoi(**options)


def test_input_that_cannot_be_clustered_is_refused():
    region = (Variable("region", "category", ("a", "b")),)
    with pytest.raises(ValueError, match="'region' is categorical"):
        Voronoi(2).build(training_set([0, 1], variables=region))
    with pytest.raises(ValueError, match="60,000 is beyond the limit of 50,000"):
        build(np.zeros((2, 70_000)), 60_000)
    for size in (1e-170, 1e170):
        with pytest.raises(ValueError, match="'x2' has a range of"):
            build([[0, 1, 2], [0, size, 2 * size]], 2)
