"""A small, seeded version of the coverage simulation.

Each bound is three binomial standard errors from the target, so only a real fault breaks it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import partreg as pr
from validation.coverage import (
    BOUNDARIES,
    SETS,
    SMOOTH,
    group_rejections,
    rejections,
    samples,
    simulate,
)
from validation.designs import CLUSTERED

RUNS = 100
SLACK = 3 * np.sqrt(0.05 * 0.95 / RUNS)
EVERY = {name: design for designs in SETS.values() for name, design in designs.items()}
CHECKED = [
    *SMOOTH,
    *("gapminder, n = 2,000", "k401ksubs, n = 2,000", "NMES1988, n = 2,000"),
    *("0/1, rare", "logit, control", "spending", "bump, cubic spline", "few dots"),
    *("median of counts", "0.9 quantile, t(3)", "two ways of clusters", "panel", "series"),
    *("weights and a control", "break", "slope", "surface", "kink", "effect, spending"),
]


@pytest.mark.parametrize("name", CHECKED)
def test_intervals_and_bands_cover_and_true_nulls_stand(name):
    found = simulate(EVERY[name], RUNS)
    assert found["pointwise"] >= 0.92
    assert found["band"] >= 0.93 - SLACK
    assert all(size <= 0.05 + SLACK for figure, size in found.items() if "size" in figure)


@pytest.mark.parametrize("null", BOUNDARIES)
def test_tests_hold_their_size_and_have_power(null):
    design = SMOOTH["sine, n = 500"]
    assert rejections(replace(design, curve=BOUNDARIES[null]), null, RUNS) <= 0.05 + SLACK
    assert rejections(design, null, 20) >= 0.9


def test_the_comparison_of_groups_holds_its_size_and_has_power():
    assert group_rejections(SMOOTH["sine, n = 500"], 0, RUNS) <= 0.05 + SLACK
    assert group_rejections(SMOOTH["sine, n = 500"], 1, 20) >= 0.9


def test_clustered_quantile_intervals_cover():
    flat, covered = replace(CLUSTERED, truth=lambda x: 0 * x), []
    for data in samples(flat, 150):
        found = pr.fit("y ~ x", data, partition=pr.EqualCount(3), cluster="g").cell_quantiles(0.5)
        covered.append((found.ci_lower <= 0) & (found.ci_upper >= 0))
    assert 0.9 <= pd.concat(covered).mean() <= 0.99
