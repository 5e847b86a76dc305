"""The steps of the automatic sizes that their accuracy alone does not show."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import partreg as pr
from partreg.rules import cubic, size_search
from partreg.rules.size_search import pilot
from partreg.rules.size_search.ladder import Size
from partreg.rules.size_search.leave_out import CellFit
from partreg.trees import optimal_tree
from validation.training import leave_out_errors, training_set


def wave(n, d=1, **options):
    rng = np.random.default_rng(n)
    x = rng.random((d, n))
    return training_set(x, np.sin(6 * x[0]) + rng.normal(size=n), **options)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_cubes_side_divides_the_range_or_eight_interquartile_ranges(monkeypatch, unit):
    monkeypatch.setattr(cubic, "search_size", lambda *_, per_axis: Size(4))
    even, wild, tied = np.arange(101.0), np.append(np.arange(100.0), 1e4), np.arange(101) // 100
    tailed = np.append(np.arange(98.0), [300, 900, 2700])
    width = pr.Cubic().build(training_set(np.array([even, tailed, wild, tied]) * unit)).width
    assert_allclose(width, np.array([100, 8 * 50, 99, 1]) * unit / 4, rtol=1e-5)


def test_the_dyadic_level_is_reported():
    choice = pr.Dyadic().choose(wave(2000))
    width = np.diff(choice.partition.edges)[0]
    level = round(-np.log2(width))
    assert choice.remarks == (f"The cells are those of dyadic level {level}, of width {width:g}.",)


def test_rows_that_no_rung_predicts_are_scored_against_the_mean():
    rows, cell = training_set([0, 1, 2], [1, 2, 6]), np.arange(3, dtype=np.int32)
    assert CellFit.of(rows, cell, 3).leave_out(rows, cell, rows.y - 3) == 4 + 1 + 9


def test_an_offset_in_y_costs_leave_out_slopes_no_precision():
    rows, cell = wave(5000, 2, degree=2), np.zeros(5000, np.int32)
    y = np.round(rows.y * 64) / 64
    rows, far = (training_set(rows.x, y + offset, degree=2) for offset in (0, 2.0**44))
    slopes = (CellFit.of(each, cell, 1).coefficients[1:] for each in (rows, far))
    assert_allclose(*slopes, atol=1e-8)
    assert np.isfinite(leave_out_errors(far, cell, 1)).all()


def test_the_size_curve_is_in_sizes_for_all_the_rows():
    own, scaled = (pr.Gessaman().choose(wave(500, portion=share)) for share in (1, 1 / 8))
    assert list(scaled.size_curve) == [2 * size for size in own.size_curve]


def test_a_size_that_moves_the_cells_but_adds_none_is_still_scored():
    rows = wave(400)
    found = size_search.search_size(rows, lambda _, size: pr.IntervalPartition([1 / (1 + size)]))
    assert {1, 2, 3} <= set(found.curve)


def test_with_many_clusters_the_design_effect_is_measured_on_every_other(monkeypatch):
    rng, clusters = np.random.default_rng(0), np.arange(8000) // 20
    x = rng.random(400)[clusters] + rng.random(8000) / 100
    rows = training_set(x, rng.normal(size=400)[clusters], clusters=clusters)
    whole = pilot.design_effect(rows)
    monkeypatch.setattr(pilot, "CHUNK_ROWS", 100)
    y = np.where(clusters % 2, rng.normal(size=8000) * 100, rows.y)
    spoilt = training_set(x, y, clusters=clusters)
    assert pilot.design_effect(spoilt) == pilot.design_effect(rows) != whole
    assert pilot.design_effect(rows) == pytest.approx(20, rel=0.2)


def test_only_one_numeric_predictor_has_its_optimal_size_cross_validated(monkeypatch):
    offered = []

    def count(problem, folds, clock):
        offered.append(problem.leaves)
        return 2

    monkeypatch.setattr(optimal_tree, "cross_validated_count", count)
    pr.OptimalTree().build(wave(1500, 2))
    assert not offered
    pruned = pr.Tree().build(wave(1500)).n_cells
    assert pr.OptimalTree().build(wave(1500)).n_cells == 2 != pruned
    assert offered == [2 * pruned + 2]


def test_options_at_their_least_are_accepted_as_plain_numbers():
    assert pr.Tree(max_depth=0).build(wave(100)).n_cells == 1
    assert str(pr.OptimalTree(thresholds=np.int64(1))) == "OptimalTree(thresholds=1)"
    assert pr.Cubic(np.timedelta64(1, "ns")).width == np.timedelta64(1, "ns")
