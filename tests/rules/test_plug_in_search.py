"""How the plug-in size searches: its limits, its bins, and what it does with the best size."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import legendre
from numpy.testing import assert_allclose

from partreg.rules.size_search import pilot, plug_in
from validation.training import training_set


def search(monkeypatch, n, risk, distinct=None, prior=0, **options):
    """Search with the given risk for each size. Return the choice, and the bins of each round."""
    rounds, narrow_bins = [], pilot.narrow_bins

    def bins(training, count):
        rounds.append(count)
        return narrow_bins(training, count)

    def risks(share, x, curve, noise, terms, sizes, out):
        out[0], out[2] = sizes, risk(sizes)

    x = np.arange(n) % (distinct or n)
    with monkeypatch.context() as patch:
        patch.setattr(plug_in, "narrow_bins", bins)
        patch.setattr(plug_in, "_risks", risks)
        patch.setattr(plug_in, "_PRIOR_ROWS", prior)
        return plug_in.interval_count(training_set(x, np.sin(x), **options)), rounds


def valley(best):
    return lambda sizes: 1 + np.abs(sizes - best)


@pytest.mark.parametrize(("degree", "floor"), [(0, 3), (1, 1)])
def test_the_floor_grows_with_log_n(degree, floor, monkeypatch):
    assert search(monkeypatch, 27_000, valley(0), degree=degree) == (floor, [720])


@pytest.mark.parametrize(
    ("n", "options", "cap", "rounds"),
    [
        (2, {}, 1, [2]),
        (60, {}, 20, [30]),
        (60, {"degree": 2}, 6, [30]),
        (600, {"weights": np.tile([1, 1.001], 300)}, 101, [100]),
        (8000, {}, 1325, [480, 3840, 4000]),
        (8000, {"degree": 5}, 444, [480, 2220]),
        (8000, {"distinct": 40}, 40, [480]),
        (8000, {"distinct": 40, "degree": 1}, 20, [480]),
    ],
)
def test_bins_are_refined_until_the_size_reaches_its_cap(n, options, cap, rounds, monkeypatch):
    assert search(monkeypatch, n, lambda sizes: sizes**-3.0, **options) == (cap, rounds)


def test_the_largest_of_nearly_tied_sizes_wins(monkeypatch):
    assert search(monkeypatch, 1000, lambda sizes: 1 + 0.003 * np.abs(sizes - 8))[0] == 11


@pytest.mark.parametrize(
    ("options", "weight"),
    [({"degree": 2, "smoothness": 2}, 10), ({"degree": 1, "deriv": 1}, 5 / 3)],
)
def test_a_weight_on_bias_moves_the_size_by_its_root(options, weight, monkeypatch):
    expected = round(12 * weight ** (1 / (2 * options["degree"] + 3)))
    assert search(monkeypatch, 1000, valley(12), **options)[0] == expected > 12


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_the_pilot_keeps_powers_of_x_and_of_its_rank(degree, unit):
    rng = np.random.default_rng(degree)
    share, x = rng.dirichlet(np.full(200, 20)), np.sort(rng.lognormal(size=200))
    rank = 2 * (share.cumsum() - share / 2) - 1
    y = legendre.legval(rank, np.ones(degree + 4)) + (x / 5) ** (degree + 2)
    bins, noise = pilot.Bins(share, unit * x, y, 0 * y), 1e-8
    assert share @ (pilot.pilot_curve(bins, degree, noise) - y) ** 2 < 3 * noise


@pytest.mark.parametrize(
    ("n", "clusters", "cells", "stride"),
    [
        (1728, 24, 6, 1),
        (1728, 864, 8, 1),
        (1728, 5, 2, 1),
        (1728, 401, 12, 2),
        (1728, 199, 12, 1),
        (900, 401, 8, 1),
    ],
)
def test_the_design_effect_is_measured_on_suitable_cells(n, clusters, cells, stride, monkeypatch):
    monkeypatch.setattr(pilot, "CHUNK_ROWS", 500)
    monkeypatch.setattr(pilot, "_CLUSTERS_MEASURED", 1000 if clusters == 864 else 200)
    rng, x = np.random.default_rng(0), np.arange(n)
    cluster = x % clusters if clusters < 30 else x * clusters // n
    frame = pd.DataFrame({"cell": x * cells // n, "cluster": cluster})
    frame["y"] = rng.normal(size=clusters)[frame.cluster] * (-1.0) ** frame.cell
    found = pilot.design_effect(training_set(x, frame.y, clusters=cluster))
    frame = frame[frame.cluster % stride == 0]
    by_cell = frame.groupby("cell").y
    score = (frame.y - by_cell.transform("mean")) / by_cell.transform("size")
    totals = score.groupby([frame.cluster, frame.cell]).sum().unstack(fill_value=0)
    alone = (score**2).groupby(frame.cell).sum().rolling(2).sum().sum()
    assert_allclose(found, np.sum(np.diff(totals) ** 2) / alone)


@pytest.mark.parametrize(("degree", "constant"), [(0, 12), (1, 720)])
def test_the_count_is_near_the_closed_form_optimum_on_two_periods(degree, constant):
    rng, n = np.random.default_rng(degree), 40_000
    x = rng.random(n)
    training = training_set(x, np.sin(4 * np.pi * x) + rng.normal(size=n), degree=degree)
    bias = (4 * np.pi) ** (2 * degree + 2) / 2 / constant
    best = (2 * bias * n) ** (1 / (2 * degree + 3))
    size = plug_in.interval_count(training)
    assert size == pytest.approx(best, rel=0.2)
    least = bias / best ** (2 * degree + 2) + (degree + 1) * best / n
    assert min(size.curve.values()) == pytest.approx(least, rel=0.15)


def test_a_constant_response_gets_the_floor():
    assert plug_in.interval_count(training_set(np.arange(9000), np.zeros(9000))) == 3


@pytest.mark.parametrize(("degree", "best"), [(0, 2), (0, 19), (1, 2), (1, 1)])
def test_a_small_sample_is_pulled_towards_the_rule_of_thumb(degree, best, monkeypatch):
    thumb, prior = 240 ** (1 / (2 * degree + 3)), 30 / (60 + 30) * (best > 1)
    expected = round(best ** (1 - prior) * thumb**prior)
    assert search(monkeypatch, 60, valley(best), prior=30, degree=degree)[0] == expected


def test_a_band_stands_out_at_twice_three_standard_deviations_above_the_noise():
    # The first band has two coefficients, so its noise has mean 2 and standard deviation 2.
    assert not pilot._significant(np.array([0, 3.99]), 1.0).any()
    assert_allclose(pilot._significant(np.array([3.0, -3.0]), 1.0), [8**0.5, -(8**0.5)])


def test_few_cells_get_at_least_the_bias_that_the_last_of_them_implies():
    for degree, cells in ((0, np.array([1.0, 8, 64])), (1, np.array([0.25, 2, 16]))):
        law = cells ** (-2.0 * degree - 2)
        assert_allclose(plug_in._smooth(cells, law * [0, 1, 9], degree), law * [1, 1, 9])


def test_the_pilot_weighs_bins_by_their_share():
    share, x = np.tile([1, 9], 100) / 1000, np.linspace(0, 1, 200)
    bins = pilot.Bins(share, x, np.full(200, 2.0), 0 * x)
    assert_allclose(pilot.pilot_curve(bins, 0, 3.0), 1, rtol=1e-6)
