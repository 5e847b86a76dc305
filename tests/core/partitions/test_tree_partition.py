import pickle

import numpy as np
import pytest

from partreg.core.data.variables import Variable
from partreg.core.partitions.tree import TreePartition

VARIABLES = (Variable("age"), Variable("pay"), Variable("region", "category", tuple("nsew")))


@pytest.fixture
def tree():
    """Splits on age twice, on a set of regions, and on age - 2 pay."""
    normal, bits = np.zeros((9, 3)), np.zeros((9, 1), dtype=np.uint8)
    normal[6], bits[2] = [1, -2, 0], np.packbits([1, 0, 1, 0])
    axis = [0, 0, 2, -1, -1, -1, -2, -1, -1]
    threshold = [40, 20, np.nan, 0, 0, 0, 10, 0, 0]
    left = np.array([1, 3, 5, -1, -1, -1, 7, -1, -1])
    return TreePartition.from_nodes(3, axis, threshold, left, left + 1, normal, bits)[0]


def test_points_on_a_boundary_go_left(tree):
    points = [[20, 0, 0], [40, 0, 1], [41, 0, 2], [50, 20, 3], [50, 19, 1], [np.nan, 0, 0]]
    assert tree.assign(points).tolist() == [0, 1, 2, 3, 4, -1]


def test_rules_merge_the_conditions_on_one_predictor(tree):
    assert tree.describe(VARIABLES) == [
        "age <= 20",
        "20 < age <= 40",
        "age > 40 & region in {n, e}",
        "age > 40 & region in {s, w} & age - 2 pay <= 10",
        "age > 40 & region in {s, w} & age - 2 pay > 10",
    ]


def test_text_indents_each_branch(tree):
    assert tree.text(VARIABLES, labels="abcde").splitlines() == [
        "age <= 40",
        "    age <= 20: a",
        "    20 < age <= 40: b",
        "age > 40",
        "    region in {n, e}: c",
        "    region in {s, w}",
        "        age - 2 pay <= 10: d",
        "        age - 2 pay > 10: e",
    ]
    assert tree.depth == 3


@pytest.mark.parametrize("pattern", range(1, 32))
def test_merging_empty_leaves_leaves_the_other_rows_grouped_as_before(tree, pattern):
    occupied = np.array([pattern >> cell & 1 for cell in range(5)], dtype=bool)
    points = np.random.default_rng(0).integers(0, [80, 40, 4], (500, 3))
    before = tree.assign(points)
    merged = tree.without_empty(occupied)
    assert merged.n_cells == len(merged.describe(VARIABLES)) == occupied.sum()
    kept = occupied[before]
    assert np.array_equal(merged.assign(points)[kept], (np.cumsum(occupied) - 1)[before[kept]])


def test_a_tree_is_a_value(tree):
    assert pickle.loads(pickle.dumps(tree)) == tree
    stump = tree.without_empty(np.arange(5) == 3)
    assert stump != tree
    assert str(stump) == "all: cell 0"
