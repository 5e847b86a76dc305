import pickle

import numpy as np
import pytest

from partreg.core.data.variables import Variable
from partreg.core.partitions.voronoi import VoronoiPartition

AB = [Variable("a"), Variable("b")]


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("cells", [1, 9, 700])
@pytest.mark.parametrize("d", [2, 3, 4, 5, 8, 11])
def test_points_go_to_the_first_of_their_nearest_centres(d, cells, offset):
    rng = np.random.default_rng(d)
    centers, points = rng.integers(12, size=(cells, d)), rng.integers(-2, 14, size=(2500, d))
    scale = 2.0 ** rng.integers(-1, 2, size=d)
    expected = [(((centers - point) / scale) ** 2).sum(axis=1).argmin() for point in points]
    found = VoronoiPartition(centers + offset, scale).assign(points + offset)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("centers", [[[0, 0], [2, 6]], [[2, 6], [0, 0]]])
def test_a_midpoint_is_a_tie_on_any_scale(centers):
    assert VoronoiPartition(centers, [0.3, 1.7]).assign([[1, 3]]) == [0]


def test_missing_and_absent_points():
    partition = VoronoiPartition(np.arange(1000).reshape(500, 2))
    assert partition.assign([[np.nan, 0], [4, 5], [0, np.inf]]).tolist() == [-1, 2, -1]
    assert not partition.assign(np.empty((0, 2))).size


def test_one_dimension_is_intervals_closed_on_the_right():
    partition = VoronoiPartition([[0], [2], [10]])
    assert partition.assign([-5, 1, 1.01, 6, 7]).tolist() == [0, 0, 1, 1, 2]
    assert partition.describe(AB[:1]) == ["a <= 1", "1 < a <= 6", "a > 6"]
    assert partition.lattice().edges[0].tolist() == [1, 6]


def test_cells_are_named_by_their_centres_with_digits_enough_to_differ():
    partition = VoronoiPartition([[1 / 3, 5], [1 / 3 + 1e-16, 7], [2, 5]])
    assert partition.describe(AB)[1:] == ["nearest (a = 0.333, b = 7)", "nearest (a = 2, b = 5)"]
    assert partition.lattice() is None
    close = VoronoiPartition([[0, 1], [1e-6, 1], [100, 1]])
    assert len(set(close.describe(AB))) == 3


def test_it_is_an_immutable_value():
    centers = np.eye(2)
    partition = VoronoiPartition(centers, risk=0.5)
    centers[0, 0] = 9
    assert partition.centers[0, 0] == 1
    assert not partition.centers.flags.writeable
    assert pickle.loads(pickle.dumps(partition)) == partition


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2],), "a row for each cell"),
        (([[0, np.nan]],), "finite"),
        (([[1], [0]],), "increasing"),
        (([[0, 1]], 0), "scale"),
        (([[0, 1]], [1, 1, 1]), "scale"),
    ],
)
def test_bad_fields_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        VoronoiPartition(*arguments)
