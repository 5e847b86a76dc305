import numpy as np
import pytest

from partreg.rules.center_search.lloyd import lloyd
from partreg.rules.center_search.moves import relocate_centers, transfer_points
from partreg.rules.center_search.sample import ScaledPoints, cloud_of, middle_of
from partreg.rules.center_search.seeding import seed_centers

UNIT = np.ones(2)


def on_a_line(values):
    return np.array([values, np.zeros(len(values))])


def cloud_on_a_line(values):
    return cloud_of(on_a_line(values), np.ones(len(values)), UNIT)


def test_an_importance_sample_is_unbiased_and_keeps_a_lone_point():
    rng = np.random.default_rng(0)
    x, weights = on_a_line(np.append(rng.lognormal(size=5000), 1e4)), rng.exponential(size=5001)
    rows, totals = ScaledPoints(x, weights, UNIT, middle_of(x)), []
    for _ in range(200):
        cloud = rows.sample(100, on_a_line([1, 1e4]) - rows.origin, rng)
        values = cloud.points[0] + rows.origin[0]
        assert values.max() == pytest.approx(1e4)
        totals.append(cloud.weights @ np.log1p(values))
    error = np.mean(totals) - weights @ np.log1p(x[0])
    assert abs(error) < 4 * np.std(totals) / np.sqrt(200)


def test_seeding_takes_each_distinct_point_at_most_once():
    cloud = cloud_on_a_line(np.arange(900.0) % 70)
    assert sorted(seed_centers(cloud, 100, np.random.default_rng(0))[0]) == list(range(70))


def test_lloyd_finds_work_for_a_centre_with_no_points():
    clusters = lloyd(cloud_on_a_line([0.0, 1, 10, 11]), on_a_line([5.0, 1000]), 0.0)
    assert sorted(clusters.means[0]) == [0.5, 10.5]
    assert clusters.cost == 1


def test_relocation_takes_a_centre_to_a_group_that_lacks_one():
    cloud = cloud_on_a_line([0.0, 1, 100, 101, 120, 121])
    stuck = lloyd(cloud, on_a_line([0, 1, 110.5]), 0.0)
    assert stuck.cost == 401
    freed = relocate_centers(cloud, stuck, 1e-6, 5, np.random.default_rng(0))
    assert freed.cost == pytest.approx(1.5)


def test_a_transfer_improves_on_a_fixed_point():
    cloud = cloud_on_a_line([0.0, 4, 7])
    stuck = lloyd(cloud, on_a_line([2.0, 7]), 0.0)
    assert stuck.means[0].tolist() == [2, 7]
    assert transfer_points(cloud, stuck)[0].tolist() == [0, 5.5]
