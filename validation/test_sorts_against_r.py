"""Sorts against plain R: quantiles in each period, a series of means, and Newey-West errors."""

import numpy as np
import pandas as pd
import pytest

import partreg as pr
from validation.live_r import r

SORT = """
cell <- unsplit(lapply(split(data.frame(x, listed), month), function(d) {
  s <- sort(d$x[d$listed == 1]); j <- 1:(k - 1) * length(s)
  edges <- (s[(j - 1) %/% k + 1] + s[j %/% k + 1]) / 2
  findInterval(d$x, edges, left.open = TRUE)
}), month)
means <- tapply(y * w, list(month, cell), sum) / tapply(w, list(month, cell), sum)
series <- cbind(means, means[, k] - means[, 1])
error <- function(s) {
  sqrt(sandwich::NeweyWest(lm(s ~ 1), lag = lags, prewhite = FALSE, adjust = FALSE))
}
list(estimate = colMeans(series), se = apply(series, 2, error), cell = cell)
"""


@pytest.fixture(scope="module")
def panel():
    generator = np.random.default_rng(2)
    month = generator.permutation(np.repeat(np.arange(48), generator.integers(60, 140, 48)))
    x = generator.lognormal(month / 20)
    factor = np.convolve(generator.normal(size=50), [1, 0.7, 0.4], "valid")
    y = factor[month] * np.log(x) + generator.normal(size=len(x))
    listed, w = generator.random(len(x)) < 0.5, generator.lognormal(size=len(x))
    return pd.DataFrame({"month": month, "x": x, "y": y, "w": w, "listed": listed})


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ({}, {}),
        ({"weighted": False}, {"weights": "w", "maxlags": 6}),
        ({"weighted": False, "reference": "listed"}, {"weights": "w"}),
        ({"reference": "listed"}, {"maxlags": 0}),
        # Other times than the sort's own, in the same order, take the path through every row.
        ({}, {"time": "later", "cov_type": "HAC"}),
    ],
)
@pytest.mark.parametrize("cells", [3, 10])
def test_estimates_errors_and_cells(panel, rule, options, cells):
    rule = pr.EqualCount(cells, within="month", **rule)
    extra = panel.iloc[:1].assign(y=np.nan, month=0, later=-1)
    data = pd.concat([panel.assign(later=panel.month), extra], ignore_index=True)
    results = pr.fit("y ~ x", data, partition=rule, **options)
    given = panel.assign(w=panel.w if "weights" in options else 1)
    given["listed"] |= rule.reference is None
    theirs = r(SORT, **given, k=cells, lags=options.get("maxlags", 3))
    for column in ("estimate", "se"):
        ours = [*results.cells[column], results.spread()[column]]
        np.testing.assert_allclose(ours, theirs[column], rtol=1e-8)
    np.testing.assert_array_equal(results.apply(panel), theirs["cell"])
