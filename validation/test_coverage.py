"""A small, seeded version of the coverage simulation, and coverage beyond its designs.

Each bound is three binomial standard errors from the target, so only a real fault breaks it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special, stats

import partreg as pr
from validation.coverage import ALL_DESIGNS, TESTS, coverage, group_rejections, rejections, samples

RUNS = 150
SLACK = 3 * np.sqrt(0.05 * 0.95 / RUNS)
SINE, CLUSTERED = ALL_DESIGNS["sine, n = 500"], ALL_DESIGNS["30 clusters"]


@pytest.mark.parametrize("name", ALL_DESIGNS)
def test_intervals_and_bands_cover(name):
    pointwise, band, _ = coverage(ALL_DESIGNS[name], RUNS)
    assert 0.93 <= pointwise <= 0.98
    assert band >= 0.95 - SLACK


@pytest.mark.parametrize("null", TESTS)
def test_tests_hold_their_size_and_have_power(null):
    test, boundary = TESTS[null]
    assert rejections(replace(SINE, truth=boundary), test, RUNS) <= 0.05 + SLACK
    assert rejections(SINE, test, 20) >= 0.9


def test_the_comparison_of_groups_holds_its_size_and_has_power():
    assert group_rejections(SINE, 0, RUNS) <= 0.05 + SLACK
    assert group_rejections(SINE, 1, 20) >= 0.9


def band_covers(results, truth, **options):
    band = results.conf_band(**options).dropna()
    return ((band.lower <= truth(band)) & (truth(band) <= band.upper)).all()


def two_predictors(rule):
    def covers(rng):
        x, z = rng.random((2, 2000))
        data = {"x": x, "z": z, "y": np.sin(3 * x) * z + 0.5 * rng.normal(size=2000)}
        return band_covers(
            pr.fit("y ~ x + z", data, partition=rule), lambda b: np.sin(3 * b.x) * b.z
        )

    return covers


def logit(rng):
    x, w = rng.random(3000), rng.normal(size=3000)
    data = {"x": x, "w": w, "y": np.sin(6 * x) + w + rng.logistic(size=3000) > 0}
    results = pr.fit("y ~ x", data, controls="w", at="zero", family="logit")
    return band_covers(results, lambda band: special.expit(np.sin(6 * band.x)))


def upper_quartile(rng):
    results = pr.fit("y ~ x", replace(SINE, n=1500).draw(rng), quantile=0.75)
    return band_covers(results, lambda b: SINE.truth(b.x) + SINE.noise(b.x) * stats.norm.ppf(0.75))


def slope(rng):
    results = pr.fit("y ~ x", replace(SINE, n=2000).draw(rng), degree=1, smoothness=1, deriv=1)
    return band_covers(results, lambda band: 6 * np.cos(6 * band.x), deriv=1)


def series(rng):
    x, noise = signal.lfilter([0.8], [1, -0.6], rng.normal(size=(2, 3000)))
    data = {"x": special.ndtr(x), "y": np.sin(6 * special.ndtr(x)) + noise}
    return band_covers(pr.fit("y ~ x", data, cov_type="HAC"), lambda band: np.sin(6 * band.x))


def large_control_effect(rng):
    data = SINE.draw(rng)
    data["w"] = data.x + 0.2 * rng.normal(size=len(data))
    results = pr.fit("y ~ x", data.assign(y=data.y + 3 * data.w), controls="w", at={"w": 2})
    return band_covers(results, lambda band: SINE.truth(band.x) + 6)


OTHER_BANDS = {
    "Gessaman": two_predictors(pr.Gessaman()),
    "Cubic": two_predictors(pr.Cubic()),
    **{
        case.__name__: case for case in (logit, upper_quartile, slope, series, large_control_effect)
    },
}


@pytest.mark.parametrize("name", OTHER_BANDS)
def test_other_bands_cover(name):
    covered = [OTHER_BANDS[name](np.random.default_rng([1, run])) for run in range(RUNS)]
    assert np.mean(covered) >= 0.95 - SLACK


def test_clustered_quantile_intervals_cover():
    flat, covered = replace(CLUSTERED, truth=lambda x: 0 * x), []
    for data in samples(flat, RUNS, 0):
        found = pr.fit("y ~ x", data, partition=pr.EqualCount(3), cluster="g").cell_quantiles(0.5)
        covered.append((found.ci_lower <= 0) & (found.ci_upper >= 0))
    assert 0.95 - SLACK <= pd.concat(covered).mean() <= 0.99
