"""What the local search for centres achieves beyond Lloyd's iteration."""

import numpy as np
import pytest

import partreg as pr
from partreg.rules.center_search.lloyd import lloyd
from partreg.rules.center_search.sample import cloud_of


def clustered(x, cells, effort="medium", **options):
    rule = pr.Voronoi(cells, standardize=False, effort=effort)
    return pr.PartitionRegression(np.zeros(len(x)), x, partition=rule, **options).fit().partition


def test_centres_from_a_sample_are_not_drawn_towards_the_rows_that_it_favours():
    rng = np.random.default_rng(0)
    x, weights = rng.lognormal(size=(100_000, 2)), rng.exponential(size=100_000)
    (center,) = clustered(x, 1, "low", weights=weights).centers
    # About four standard errors of a mean of the 16,384 rows that this effort samples.
    assert center == pytest.approx(np.average(x, 0, weights), abs=0.07)


def test_each_distinct_point_gets_one_centre_if_there_are_more_centres():
    x = np.column_stack([np.arange(90_000.0) % 70, np.zeros(90_000)])
    assert clustered(x, 100, "low").centers[:, 0].tolist() == list(range(70))


@pytest.mark.parametrize("seed", range(3))
def test_each_of_many_close_groups_gets_one_centre(seed):
    groups = np.indices((10, 10)).reshape(2, -1).T
    x = groups.repeat(40, axis=0) + np.random.default_rng(seed).normal(0, 0.12, (4000, 2))
    assert sorted(clustered(x, 100).assign(groups)) == list(range(100))


@pytest.mark.parametrize("seed", range(3))
def test_no_single_point_of_few_could_move_and_lower_the_risk(seed):
    x = np.random.default_rng(seed).normal(size=(80, 5))
    partition = clustered(x, 12)
    cell = partition.assign(x)
    count, squares = np.bincount(cell), ((x[:, np.newaxis] - partition.centers) ** 2).sum(axis=2)
    for own, distances in zip(cell, squares, strict=True):
        if count[own] > 1:
            added = np.delete(distances * count / (count + 1), own).min()
            assert added >= distances[own] * count[own] / (count[own] - 1) * (1 - 1e-5)


def test_a_centre_that_loses_its_points_is_given_others():
    # Seeded centres rarely do, so this starts the iteration itself.
    cloud = cloud_of(np.array([[0.0, 1, 10, 11], [0, 0, 0, 0]]), np.ones(4), np.ones(2))
    assert sorted(lloyd(cloud, np.array([[5.0, 1000], [0, 0]]), 0.0).means[0]) == [0.5, 10.5]
