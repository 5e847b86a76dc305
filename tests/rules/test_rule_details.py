"""Properties of single rules that only a particular input shows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import partreg as pr
from partreg.rules import best_offset
from partreg.rules.size_search import cross_validation
from partreg.rules.y_weights import row_masses
from validation.training import training_set


@pytest.mark.parametrize(("x", "width"), [([0.1, 1e9 + 0.1], 2e9 / 4000), ([0.1, 0.4, 0.7], 0.3)])
def test_an_optimal_offset_does_not_part_rows_that_only_rounding_sets_apart(x, width):
    # The rows are whole widths apart, so every shift is as good as none.
    x = np.append(x, np.add(x, width))
    grid = pr.Cubic(width, "optimal").build(training_set(x, np.arange(len(x)) < len(x) / 2))
    assert grid.offset == x.min()


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_an_optimal_offset_finds_a_step_in_any_unit(unit):
    x, y = np.arange(9.0), unit * np.array([-2, -2, -2, -2, 2, 2, 0, 2, 2])
    assert pr.Cubic(20, "optimal").build(training_set(x, y)).offset == 3.5


@pytest.mark.parametrize("weighted", [False, True])
def test_the_sweeps_gains_are_the_falls_in_the_sum_of_squares(weighted):
    rng = np.random.default_rng(0)
    source, below = rng.integers(0, 3, 12, dtype=np.int32), np.array([3, 0, 1], dtype=np.int32)
    y, w = rng.normal(size=12), rng.lognormal(size=12) if weighted else np.ones(12)

    def explained(moved):
        cell = np.unique(np.where(np.arange(12) < moved, below[source], source), False, True)[1]
        return np.sum(np.bincount(cell, w * y) ** 2 / np.bincount(cell, w))

    expected = [explained(moved) - explained(0) for moved in range(1, 13)]
    assert_allclose(best_offset._gains(source, below, y, w[: 12 * weighted]), expected, atol=1e-12)


def test_row_weights_multiply_the_weight_function():
    training = training_set([0, 1], [2, 5], np.array([1, 3]))
    assert row_masses(training, lambda y: y).tolist() == [1, 7.5]


def test_a_subsample_repeats_no_row(monkeypatch):
    monkeypatch.setattr(cross_validation, "SEARCH_ROWS", 90)
    assert len(set(cross_validation._subsample(training_set(np.arange(100))).x[0])) == 90


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sampled_voronoi_search_leaves_the_rows_alone(weighted):
    rng = np.random.default_rng(0)
    x = 5 + rng.random((2, 20_000))
    training = training_set(x, weights=1 + x[0] if weighted else None)
    pr.Voronoi(2, effort="low").build(training)
    assert (training.x == x).all()
