"""The likelihood, the criteria and the deviance, against statsmodels on the same cells."""

import io
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import partreg as pr

RELEASED = Path(__file__).parents[1] / "results" / "saving" / "fixtures" / "0.2.0"
CELLS = pr.Edges([0.3, 0.7])
LOG = sm.families.links.Log()


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 300
    x, z, tries = rng.random(n), rng.normal(size=n), rng.integers(1, 9, n)
    columns = {
        "y": np.sin(6 * x) + z + rng.normal(size=n),
        "amount": rng.gamma(3, 1 + x),
        "count": rng.poisson(1 + 3 * x),
        "won": rng.binomial(tries, x / 2 + 0.2),
        "w": rng.uniform(1, 30, n),
        "copies": rng.integers(1, 4, n),
        "firm": rng.integers(0, 9, n),
        "treated": rng.integers(0, 2, n),
    }
    return pd.DataFrame({"x": x, "z": z, "tries": tries, "five": 5.0, **columns})


def design(data, res, *others):
    cells = pd.get_dummies(res.apply(data), dtype=float)
    return np.column_stack([cells, data["z"], *others])


def measures(res):
    deviance = res.ssr if hasattr(res, "ssr") else res.deviance
    return [
        res.llf,
        res.aic,
        res.bic_llf if hasattr(res, "bic_llf") else res.bic,
        deviance,
        res.scale,
    ]


def reloaded(res):
    res.save(file := io.BytesIO())
    return pr.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("weights", [None, "w", "five"])
@pytest.mark.parametrize("copies", [None, "copies"])
def test_least_squares_in_memory_on_dask_and_from_a_file(data, weights, copies):
    options = {"partition": CELLS, "controls": "z", "weights": weights, "freq_weights": copies}
    res = pr.fit("y ~ x", data, **options)
    rows = data.loc[data.index.repeat(data[copies] if copies else 1)].reset_index()
    peer = sm.WLS(rows["y"], design(rows, res), rows[weights] if weights else 1.0).fit()
    for found in (res, reloaded(res), pr.fit("y ~ x", dd.from_pandas(data, 2), **options)):
        assert_allclose(measures(found), measures(peer), rtol=1e-10)


def test_absorbed_effects_and_a_baseline_count_as_parameters(data):
    options = {"controls": "z", "weights": "w", "absorb": "firm", "treatment": "treated"}
    res = pr.fit("y ~ x", data, partition=CELLS, **options)
    firms = pd.get_dummies(data["firm"], drop_first=True, dtype=float)
    effects = design(data, res)[:, :3] * data[["treated"]].to_numpy()
    peer = sm.WLS(data["y"], design(data, res, firms, effects), data["w"]).fit()
    assert_allclose([measures(res), measures(res.baseline)], [measures(peer)] * 2, rtol=1e-9)


def test_groups_and_honest_trees_keep_the_scale_of_their_own_weights(data):
    grouped = pr.fit("y ~ x", data, partition=CELLS, controls="z", weights="w", by="treated")
    honest = pr.fit("y ~ x", data, partition=pr.Tree(leaves=3), controls="z", weights="w")
    halves = honest._estimation.fit.design.sample.positions
    assert len(halves) == 150
    for res, rows in [(grouped[1], data[data["treated"] == 1]), (honest, data.loc[halves])]:
        peer = sm.WLS(rows["y"], design(rows, res), rows["w"]).fit()
        assert_allclose(measures(res), measures(peer), rtol=1e-10)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("treated", sm.families.Binomial(sm.families.links.Probit())),
        ("count", sm.families.Poisson()),
        ("count", sm.families.NegativeBinomial(alpha=0.5)),
        ("count", sm.families.Tweedie(var_power=1.5)),
        ("amount", sm.families.Gamma(LOG)),
        ("amount", sm.families.InverseGaussian(LOG)),
        ("amount", sm.families.Gaussian(LOG)),
        ("amount", sm.families.Gaussian()),
    ],
)
def test_families(data, response, family, weighted):
    ours = {"weights": "w", "freq_weights": "copies"} if weighted else {}
    theirs = {"var_weights": data["w"], "freq_weights": data["copies"]} if weighted else {}
    if isinstance(family, sm.families.Poisson):
        ours["exposure"], theirs["exposure"] = "tries", data["tries"]
    res = pr.fit(f"{response} ~ x", data, partition=CELLS, controls="z", family=family, **ours)
    peer = sm.GLM(data[response], design(data, res), family, **theirs).fit(tol=1e-13)
    assert_allclose(measures(res), measures(peer), rtol=1e-7)


def test_trials_and_quasi_families(data):
    options = {"partition": CELLS, "controls": "z", "trials": "tries"}
    res = pr.fit("won ~ x", data, family="logit", **options)
    outcomes = np.column_stack([data["won"], data["tries"] - data["won"]])
    peer = sm.GLM(outcomes, design(data, res), sm.families.Binomial()).fit()
    assert_allclose(measures(reloaded(res)), measures(peer), rtol=1e-8)
    quasi = pr.fit("won ~ x", data, family="quasibinomial", **options)
    expected = [np.nan, np.nan, np.nan, peer.deviance, peer.pearson_chi2 / peer.df_resid]
    assert_allclose(measures(quasi), expected, rtol=1e-7)


def test_a_cell_without_events_adds_nothing(data):
    rows = data.assign(count=data["count"] * (data["x"] > 0.3))
    res = pr.fit("count ~ x", rows, partition=CELLS, family="poisson")
    means = rows["count"].groupby(res.apply(rows)).transform("mean")
    assert_allclose(res.llf, stats.poisson.logpmf(rows["count"], means).sum())


def test_a_quantile_has_the_asymmetric_laplace_likelihood(data):
    res = pr.fit("y ~ x", data, partition=CELLS, controls="z", quantile=0.2, weights="w")

    def loss(spread):
        law = stats.laplace_asymmetric(np.sqrt(0.2 / 0.8), scale=spread / data["w"])
        return -law.logpdf(res.resid).sum()

    assert_allclose(res.llf, -optimize.minimize_scalar(loss, bounds=(1, 100)).fun)
    assert np.isnan(res.scale)


def test_what_has_no_likelihood_says_why(data):
    with pytest.raises(ValueError, match="average over periods"):
        _ = pr.fit("y ~ x", data, partition=pr.EqualCount(3, within="firm")).aic
    with pytest.raises(ValueError, match="0.2.0 does not hold"):
        _ = pr.load(RELEASED / "edges.partreg").deviance
    old = pr.load(RELEASED / "spline-rows.partreg")
    assert_allclose(old.llf, stats.norm.logpdf(old.resid, scale=old.resid.std(ddof=0)).sum())
