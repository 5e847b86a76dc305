"""Optimal trees against every tree, on generated problems with ties, weights and leaf minimums."""

import itertools

import numpy as np
import pytest

from partreg.trees.optimal_tree import OptimalTree
from partreg.trees.search import clock
from partreg.trees.tree import Tree
from validation.tree_reference import (
    axis_sides,
    half_space_sides,
    least_risk,
    mixed_training,
    risk_of,
)

LIMITS = [(2, None), (3, None), (4, None), (5, None), (None, 2), (None, 3), (3, 2), (6, 3), (7, 4)]


def generated(seed, axes, rows, categorical=(), degree=0):
    """Return a small training set and limits for its tree."""
    rng = np.random.default_rng(seed)
    n = rng.integers(*rows)
    distinct = [
        rng.integers(2, 6) if j in categorical else rng.choice([3, 6, 1000]) for j in range(axes)
    ]
    x = np.array([rng.integers(0, count, n) for count in distinct])
    y = rng.integers(0, 4, n) if rng.random() < 0.3 else rng.standard_t(3, n)
    weights = rng.lognormal(size=n) if rng.random() < 0.5 else None
    leaves, depth = LIMITS[rng.integers(len(LIMITS))]
    limits = {"leaves": leaves, "max_depth": depth, "min_leaf": int(rng.choice([1, 1, 2, 3, 4]))}
    return mixed_training(x, y, weights, categorical, degree=degree), limits


def optimum(training, limits, sides=None):
    leaves = limits["leaves"] or 2 ** limits["max_depth"]
    return least_risk(training, leaves, limits["max_depth"] or leaves, limits["min_leaf"], sides)


def assert_within_limits(training, tree, limits):
    assert tree.n_cells <= (limits["leaves"] or np.inf)
    assert tree.depth <= (limits["max_depth"] or np.inf)
    counts = np.bincount(tree.assign_columns(training.x), minlength=tree.n_cells)
    assert counts.min() >= limits["min_leaf"]


def assert_optimal(training, limits, sides=None, **options):
    tree = OptimalTree(**limits, **options).build(training)
    assert_within_limits(training, tree, limits)
    assert tree.gap == 0
    assert risk_of(training, tree) == pytest.approx(optimum(training, limits, sides), abs=1e-9)


@pytest.mark.parametrize(
    ("problems", "axes", "rows", "categorical", "degree"),
    [
        (100, 1, (5, 30), (), 0),
        (150, 2, (6, 16), (), 0),
        (50, 3, (6, 13), (), 0),
        (50, 2, (6, 14), (1,), 0),
        (30, 1, (8, 20), (0,), 0),
        (40, 1, (8, 25), (), 1),
        (30, 2, (8, 14), (), 1),
    ],
)
def test_no_tree_has_less_risk(problems, axes, rows, categorical, degree):
    for seed in range(problems):
        assert_optimal(*generated(seed, axes, rows, categorical, degree))


@pytest.mark.parametrize("axes", [1, 2])
def test_no_tree_on_the_grid_has_less_risk(axes):
    for seed in range(20):
        training, limits = generated(seed, axes, (24, 25))
        x = np.random.default_rng(seed).random((axes, 24))
        training = mixed_training(x, training.y)
        quartiles = axis_sides(mixed_training(x.argsort().argsort() // 6, training.y))
        assert_optimal(training, limits, quartiles, thresholds=3)


@pytest.mark.parametrize("axes", [2, 3])
def test_no_oblique_tree_has_less_risk(axes):
    for seed in range(8):
        training, limits = generated(seed, axes, (7, 10))
        limits |= {"leaves": 2 + seed % 3}
        assert_optimal(training, limits, half_space_sides(training), oblique=True)


@pytest.mark.parametrize("axes", [1, 2])
def test_every_gap_brackets_the_optimum(axes, monkeypatch):
    gaps = []
    for seed in range(40):
        training, limits = generated(seed, axes, (14, 18))
        least, greedy = optimum(training, limits), risk_of(training, Tree(**limits).build(training))
        for readings in (1, 10, 40, 150, 600):
            # A clock that advances each time it is read stops the search at a repeatable point.
            monkeypatch.setattr(clock, "monotonic", itertools.count().__next__)
            tree = OptimalTree(**limits, time_limit=readings).build(training)
            assert_within_limits(training, tree, limits)
            risk = risk_of(training, tree)
            assert risk * (1 - tree.gap) - 1e-9 <= least <= risk + 1e-9 <= greedy + 2e-9
            gaps.append(tree.gap)
    assert {0, 1} <= set(gaps)
    assert axes == 1 or sum(0 < gap < 1 for gap in gaps) > 20
