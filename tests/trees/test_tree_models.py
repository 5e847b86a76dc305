"""Trees through the public interface."""

import numpy as np
import pandas as pd
import pytest

import partreg as pr

RULES = [pr.Tree(leaves=4), pr.OptimalTree(max_depth=2)]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, region, days = rng.random(1200), rng.choice(list("nsew"), 1200), rng.integers(0, 20, 1200)
    when = pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(days, unit="D")
    y = 8 * np.isin(region, ["n", "e"]) + 4 * (days > 9) + x + rng.normal(size=1200)
    return pd.DataFrame({"y": y, "x": x, "region": region, "when": when})


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_rules_name_levels_and_dates(frame, rule):
    result = pr.fit("y ~ x + region + when", frame, partition=rule)
    assert result.nobs == result.cells.n.sum() == 600
    for text in result.cells.rule:
        assert "region in {e, n}" in text or "region in {s, w}" in text
        assert "2024-01-10" in text


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_trees_take_polynomials_quantiles_and_diagnostics(frame, rule):
    result = pr.fit("y ~ x + region", frame, partition=rule, degree=1)
    assert len(result.params) == 2 * len(result.diagnostics()) == 2 * result.partition.n_cells
    assert (result.quantile([0.1, 0.9], frame).diff(axis=1).iloc[:, 1] > 0).all()


def test_the_summary_says_what_was_proved(frame):
    def summary(rule):
        return " ".join(str(pr.fit("y ~ x + when", frame, partition=rule).summary()).split())

    assert "The tree is proved optimal." in summary(pr.OptimalTree(leaves=2))
    assert "Not solved exactly" in summary(pr.OptimalTree(leaves=2, oblique=True))


def test_leaves_without_estimation_rows_are_merged(frame):
    result = pr.fit("y ~ x + when", frame, partition=pr.Tree(leaves=500, min_leaf=1))
    assert len(result.cells) == result.partition.n_cells < 500
    assert np.isfinite(result.predict(frame)).all()
