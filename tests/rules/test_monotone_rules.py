"""What monotone rules report, with other options and after an honest split."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import partreg as pr

RULES = [
    pr.OptimalTree(monotone="decreasing"),
    pr.OptimalTree(leaves=12, monotone="decreasing"),
    pr.OptimalTree(leaves=12, monotone="auto", thresholds=20, honest=False),
    pr.Isotonic(increasing=False),
    pr.Isotonic(increasing=False, honest=True),
]


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(0), 800
    rows = pd.DataFrame(rng.random((n, 3)), columns=["x", "w", "hours"])
    rows["firm"], rows["w"] = rng.integers(0, 20, n), rows.w + rows.x
    return rows.assign(y=rng.poisson(np.exp(1 - 2 * rows.x + rows.w / 2) * (0.5 + rows.hours)))


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "hours", "cluster": "firm"},
        {"controls": "w", "absorb": "firm"},
        {"family": "poisson", "exposure": "hours"},
        {"family": "poisson", "controls": "w"},
        {"quantile": 0.7},
    ],
    ids=str,
)
def test_reported_estimates_are_monotone(rows, rule, options):
    results = pr.fit("y ~ x", rows, partition=rule, **options)
    assert len(results.cells) > 1 and (np.diff(results.cells.estimate) < 0).all()
    assert (np.diff(results.predict(np.linspace(-1, 2, 500))) <= 0).all()


@pytest.mark.parametrize("slope", [0, 1])
def test_intervals_cover_after_neighbours_are_merged(slope):
    rng, rule, covered, merged = np.random.default_rng(1), RULES[1], [], 0
    for _ in range(150):
        x = rng.random(400)
        results = pr.fit("y ~ x", {"x": x, "y": rng.normal(-slope * x)}, partition=rule)
        ends = np.r_[0, np.sort(results.partition.threshold[results.partition.axis == 0]), 1]
        truth, cells = -slope * (ends[1:] + ends[:-1]) / 2, results.cells.dropna()
        covered += [
            *((cells.ci_lower < truth[cells.index]) & (truth[cells.index] < cells.ci_upper))
        ]
        merged += "were merged" in " ".join(results._estimation.fitted.provenance.remarks)
    assert merged > 75 and 0.92 < np.mean(covered) < 0.98


def test_dask_gives_the_same_cells(rows):
    for rule in RULES[1], RULES[3]:
        lazy = pr.fit("y ~ x", dd.from_pandas(rows, npartitions=3), partition=rule)
        assert_frame_equal(lazy.cells, pr.fit("y ~ x", rows, partition=rule).cells)


def test_out_of_time_the_cells_are_still_monotone_and_the_gap_is_reported(rows):
    rule = pr.OptimalTree(6, min_leaf=90, monotone="decreasing", time_limit=1e-9, honest=False)
    results = pr.fit("y ~ x", rows, partition=rule)
    assert 0 < results.partition.gap < 1 and (np.diff(results.cells.estimate) < 0).all()


def test_isotonic_passes_the_checks_of_any_rule():
    pr.check_rule(pr.Isotonic())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + w", {}, "takes one predictor"),
        ("y ~ C(firm)", {}, "needs numbers or dates"),
        ("y ~ x", {"degree": 1}, "monotone needs constant cells"),
        ("y ~ x", {"by": "firm", "shared_cells": True}, "shared cells cannot"),
    ],
)
def test_refusals_name_the_cause(rows, formula, options, message):
    with pytest.raises(ValueError, match=message):
        pr.fit(formula, rows, partition=RULES[0], **options)


def test_the_direction_is_a_word():
    with pytest.raises(ValueError, match="monotone must be one of None, 'increasing'"):
        pr.OptimalTree(monotone=True)
