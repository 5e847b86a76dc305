"""Monotone cells against optbinning, and the isotonic fit against scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, xlogy

import partreg as pr
from validation.benchmarks.harness import Line, race, workload

ROWS = 1_000_000
# optbinning's defaults: at most 20 bins, each with 5% of the rows.
LEAVES, SHARE = 20, 0.05


def _defaults(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": 1.0 * (rng.random(rows) < expit(x + np.sin(3 * x) / 2 - 2))})


def _deviance(y, cell):
    count, events = np.bincount(cell), np.bincount(cell, y)
    return -2 * (xlogy(events, events / count) + xlogy(count - events, 1 - events / count)).sum()


@workload
def against_optbinning(rows=ROWS):
    from optbinning import OptimalBinning

    frame = _defaults(rows)
    x, y = frame.x.to_numpy(), frame.y.to_numpy()
    rule = pr.OptimalTree(LEAVES, min_leaf=int(SHARE * rows), monotone="increasing", honest=False)
    ours = partial(pr.fit, "y ~ x", frame, partition=rule, family="logit")
    limits = {"monotonic_trend": "ascending", "max_n_bins": LEAVES, "min_bin_size": SHARE}

    def ratio(results, peer):
        return _deviance(y, results.apply()) / _deviance(y, np.digitize(x, peer.splits))

    def no_worse(results, peer):
        assert ratio(results, peer) <= 1

    work = f"Monotone cells for a 0/1 response, {rows:.0e} rows".replace("e+0", "e")
    yield race(work, ours, "optbinning", lambda: OptimalBinning(**limits).fit(x, y), no_worse, 10)
    finer = OptimalBinning(max_n_prebins=100, min_prebin_size=0.005, time_limit=30, **limits)
    results, peer = ours(), finer.fit(x, y)
    detail = f"our gap {results.partition.gap:.1e}, optbinning's status {peer.status}"
    yield Line("Its deviance over optbinning's on 100 cuts", ratio(results, peer), detail, most=1)


@workload
def isotonic_against_scikit_learn(rows=ROWS):
    from sklearn.isotonic import IsotonicRegression

    rng = np.random.default_rng(0)
    x = rng.random(rows)
    y = x**2 + rng.normal(size=rows)

    def agree(ours, peer):
        np.testing.assert_allclose(ours.predict(x), peer.predict(x), atol=1e-9)

    yield race(
        f"Isotonic fit, {rows:.0e} rows".replace("e+0", "e"),
        partial(pr.fit, "y ~ x", pd.DataFrame({"x": x, "y": y}), partition=pr.Isotonic()),
        "scikit-learn",
        lambda: IsotonicRegression().fit(x, y),
        agree,
        target=2,
    )
