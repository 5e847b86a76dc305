"""Drawing rows to learn from, and sizing cells for more rows than were drawn."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr
from partreg.rules import dyadic, size_search, training
from partreg.rules.training import TrainingSet, is_drawn
from validation.training import leave_out_errors, training_set


def wave(n, **options):
    rng = np.random.default_rng(n)
    x = rng.random(n)
    return training_set(x, np.sin(6 * x) + rng.normal(size=n), **options)


@pytest.mark.parametrize("share", [0.3, 0.999, 1])
def test_a_rows_fate_depends_only_on_its_position(monkeypatch, share):
    monkeypatch.setattr("partreg.parallel.CHUNK_ROWS", 700)
    expected = np.random.default_rng([9, 4]).random(10_000) < share
    for start in (0, 1234):
        assert_array_equal(is_drawn(9, start, 10_000 - start, share), expected[start:])


def test_thinning_runs_apart_or_together_gives_the_same_rows():
    rows = wave(900, weights=np.arange(1.0, 901), clusters=np.arange(900) % 5)
    rows, flagged = replace(rows, adjust=lambda: -np.arange(900.0)), np.arange(5) < 3
    kept = np.flatnonzero(is_drawn(0, 0, 900, 0.5) & flagged[rows.clusters])
    whole = rows.thinned(0.5, flagged)
    assert_array_equal(whole.adjusted_y, -kept)
    assert_array_equal(whole.x, rows.x[:, kept])
    assert_allclose(whole.weights, (kept + 1) / np.mean(kept + 1))
    late = replace(rows.take(np.arange(400, 900)), start=400).thinned(0.5, flagged)
    assert_array_equal(late.y, rows.y[kept[kept >= 400]])
    assert late.start == 0
    assert_array_equal(TrainingSet.joined([whole, late]).y, [*whole.y, *late.y])


@pytest.mark.parametrize(
    ("n", "cluster_size", "expected"),
    [(900, 0, 300), (16_000, 0, 500), (64_000, 0, 1000), (16_000, 1, 500), (16_000, 400, 1000)],
)
def test_the_rows_searched_grow_with_n_up_to_a_limit(monkeypatch, n, cluster_size, expected):
    monkeypatch.setattr(size_search, "SEARCH_ROWS", 300)
    monkeypatch.setattr(training, "MOST_DRAWN", 1000)
    rows = wave(n, clusters=np.arange(n) // cluster_size if cluster_size else None)
    # Beyond the limit the number drawn is binomial.
    slack = 4 * expected**0.5 if n > 1000 and cluster_size != 1 else 0
    assert size_search._subsample(rows).n == pytest.approx(expected, abs=slack)


def test_a_row_of_leverage_one_has_no_leave_out_error():
    pair, cell = training_set([0, 1], [0, 0], degree=1), np.zeros(2, np.int32)
    for rows in (pair, replace(pair, clusters=np.arange(2))):
        assert np.isnan(leave_out_errors(rows, cell, 1)).all()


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


def test_the_dyadic_search_counts_every_parameter(monkeypatch):
    seen = []
    monkeypatch.setattr(dyadic, "settle", lambda *found: seen.append(found) or 0)
    pr.Dyadic().build(wave(500, degree=2))
    assert_array_equal(seen[0][1], 3 * seen[0][0])
