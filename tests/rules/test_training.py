"""Drawing rows to learn from, and sizing cells for more rows than were drawn."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr
from validation.training import leave_out_errors, training_set


def wave(n, **options):
    rng = np.random.default_rng(n)
    x = rng.random(n)
    return training_set(x, np.sin(6 * x) + rng.normal(size=n), **options)


def test_a_draw_keeps_each_rows_columns_together():
    number = np.arange(9000)
    rows = training_set(number, 2 * number, number + 1.0, clusters=number % 5, adjusted_y=-number)
    drawn = rows.thinned(0.5, np.arange(5) < 3)
    (kept,) = drawn.x
    assert drawn.n == pytest.approx(2700, abs=4 * 37)
    assert set(drawn.clusters) == {0, 1, 2}
    assert_array_equal([drawn.y, drawn.adjusted_y, drawn.clusters], [2 * kept, -kept, kept % 5])
    assert_allclose(drawn.weights, (kept + 1) / np.mean(kept + 1))


def test_a_row_of_leverage_one_has_no_leave_out_error():
    for clusters in (None, [0, 1]):
        rows = training_set([0, 1], [0, 0], degree=1, clusters=clusters)
        assert np.isnan(leave_out_errors(rows, np.zeros(2, np.int32), 1)).all()


def test_sizes_follow_the_best_rate_for_a_portion_of_the_rows():
    rows = wave(4000)
    for rule, growth in ((pr.EqualCount(), 4), (pr.Gessaman(), 4), (pr.KThreshold(1280), 50)):
        own, scaled = (rule.build(replace(rows, portion=share)).n_cells for share in (1, 1 / 64))
        assert scaled == pytest.approx(growth * own, abs=2)


def test_an_automatic_size_leaves_a_cell_between_all_breaks():
    breaks = np.arange(1, 30) / 30
    rule = pr.EqualCount(breaks=breaks)
    assert rule.breaks == tuple(breaks)
    assert_array_equal(rule.build(wave(300)).edges, breaks)
