"""The parts of the plug-in size, each against a direct calculation or a closed form."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from partreg.rules.size_search import pilot, plug_in
from validation.training import training_set


@pytest.mark.parametrize("weighted", [False, True])
def test_bins_carry_the_robust_variance_of_their_means(weighted):
    rng = np.random.default_rng(0)
    x, y = np.repeat([0.0, 1, 3, 7], [2, 5, 1, 9]), rng.normal(size=17)
    training = training_set(x, y, rng.lognormal(size=17) if weighted else None)
    w = training.weights if weighted else np.ones(17)
    share, mean, squares, squared = np.zeros((4, 4))
    for j, own in enumerate(x == value for value in (0, 1, 3, 7)):
        share[j], mean[j] = w[own].sum() / 17, np.average(y[own], weights=w[own])
        squares[j], squared[j] = np.sum((w[own] * (y[own] - mean[j])) ** 2), np.sum(w[own] ** 2)
    rows = (17 * share) ** 2 / squared
    spare, full = squared * (1 - 1 / rows), rows > 1.9
    variance = np.full(4, squares[full].sum() / spare[full].sum())
    if weighted:
        variance[:] = min(variance[0], (mean[2] - mean[[1, 3]].mean()) ** 2)
    variance[full] = squares[full] / spare[full]
    noise = share * variance / rows
    bins = pilot.narrow_bins(training, 4)
    expected = [share, [0, 1, 3, 7], mean - share @ mean, noise]
    assert_allclose([bins.share, bins.x, bins.y, bins.noise], expected)


@pytest.mark.parametrize("terms", [1, 2, 4])
def test_risks_are_those_of_polynomials_fitted_to_runs_of_bins(terms):
    rng = np.random.default_rng(terms)
    share, x = rng.dirichlet(np.full(60, 3)), 5 + np.sort(rng.random(60))
    curve, noise, sizes = rng.normal(size=60), rng.random(60), np.array([1, 4, 13, 40])
    found, expected = np.zeros((2, 3, 4))
    plug_in._risks(share, x, curve, noise, terms, sizes, found)
    for k, size in enumerate(sizes):
        cell = np.floor((share.cumsum() - share / 2) * size)
        for own in (cell == number for number in np.unique(cell)):
            used, root = min(terms, own.sum()), np.sqrt(share[own])
            design = np.vander(x[own] - x[own].mean(), used) * root[:, None]
            fitted = design @ np.linalg.lstsq(design, curve[own] * root)[0]
            bias = np.sum((curve[own] * root - fitted) ** 2)
            expected[:, k] += 1, bias, used * np.average(noise[own], weights=share[own])
    assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("degree", [0, 2])
def test_smoothing_keeps_the_power_law_of_the_bias_and_spreads_a_spike(degree):
    cells = np.geomspace(2, 2000, 61)
    law = cells ** (-2.0 * degree - 2)
    assert_allclose(plug_in._smooth(cells, law, degree), law)
    spike = (plug_in._smooth(cells, law * (np.arange(61) == 28), degree) / law) ** (
        0.5 / (degree + 1)
    )
    assert spike.sum() == pytest.approx(1)
    assert spike @ np.log(cells / cells[28]) ** 2 == pytest.approx(plug_in._SIZE_BANDWIDTH**2)
    lucky = plug_in._smooth(cells, law * (cells > 3), 0) / law
    assert degree or (lucky > 0.99).all()


@pytest.mark.parametrize(
    ("degree", "smoothness", "deriv", "weight"),
    [
        (2, 0, 0, 1),
        # Bias is that of B2 or B3 for a spline and of a Legendre polynomial for a free piece, whose
        # squared norms are 1/180 and 1/180, or 1/840 and 1/2800. A cell costs one parameter.
        (1, 1, 0, 1 * 2),
        (2, 2, 0, 2800 / 840 * 3),
        # Half the smoothness is taken halfway there, at two parameters a cell.
        (2, 1, 0, (2800 / 840) ** 0.5 * 3 / 2),
        # Orthonormal Legendre polynomials have slopes of mean square 0, 3, 15 and 42.
        (1, 0, 1, 1 / 3 * 15 / 3),
        (2, 0, 1, 2 / 3 * 42 / 18),
    ],
)
def test_the_weight_on_bias_in_closed_form(degree, smoothness, deriv, weight):
    assert plug_in._bias_weight(degree, smoothness, deriv) == pytest.approx(weight)


@pytest.mark.parametrize("weighted", [False, True])
def test_copies_in_a_cluster_multiply_the_variance(weighted):
    rng = np.random.default_rng(0)
    x, y, weights = rng.random(500), rng.normal(size=500), rng.lognormal(size=500)
    clusters = np.arange(1500) // 3
    weights = weights[clusters] if weighted else None
    copies = training_set(x[clusters], y[clusters], weights, clusters=clusters)
    assert pilot.design_effect(copies) == pytest.approx(3)
    assert pilot.design_effect(training_set(x, y)) == 1
    assert pilot.design_effect(training_set(x, y, clusters=np.arange(500))) == pytest.approx(1)
    assert pilot.design_effect(training_set(x, 0 * y, clusters=np.arange(500))) == 1


def test_the_design_effect_is_the_inflation_of_the_variance_of_steps():
    rng = np.random.default_rng(0)
    cluster, x = rng.integers(0, 50, 1000), np.arange(1000.0)
    y, w = rng.normal(size=(50, 4))[cluster, np.arange(1000) // 250], np.tile([0.5, 1.5], 500)
    frame = pd.DataFrame({"cell": x // 100, "cluster": cluster, "wy": w * y})
    frame["score"] = frame.wy - w * frame.groupby("cell").wy.transform("mean")
    totals = frame.pivot_table("score", "cluster", "cell", "sum", fill_value=0).to_numpy()
    alone = (frame.score**2).groupby(frame.cell).sum().rolling(2).sum().sum()
    found = pilot.design_effect(training_set(x, y, w, clusters=cluster))
    assert found == pytest.approx(np.sum(np.diff(totals) ** 2) / alone)


def equal_bins(y):
    count = len(y)
    return pilot.Bins(np.full(count, 1 / count), np.linspace(0, 1, count), y, np.zeros(count))


def test_the_pilot_takes_the_noise_out_of_the_energy_of_a_curve():
    x = np.linspace(0, 1, 400)
    line, wave = x - 0.5, np.cos(np.pi * 300 * (np.arange(400) + 0.5) / 400)
    assert_allclose(pilot.pilot_curve(equal_bins(line + wave), 0, 0.0), line + wave, atol=1e-9)
    assert_allclose(
        pilot.pilot_curve(equal_bins(line), 0, np.mean(line**2) * 0.75), line / 2, atol=1e-9
    )
    # The wave has energy 1/2, in the band of 89 cosines from 222 to 310.
    kept = pilot.pilot_curve(equal_bins(wave), 0, 0.0019)
    assert np.mean(kept**2) == pytest.approx(0.5 - 89 * 0.0019, abs=1e-4)
    assert np.mean(pilot.pilot_curve(equal_bins(wave), 0, 0.002) ** 2) < 1e-6


@pytest.mark.parametrize(("n", "most"), [(60, 20), (9000, 1456)])
def test_the_count_stays_under_its_cap_without_noise(n, most):
    x = np.arange(float(n))
    assert most / 2 < plug_in.interval_count(training_set(x, x)) <= most
