"""Effects by cell, against regressions on explicit columns and against known truths."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import stats
from scipy.interpolate import BSpline

import partreg as pr

EDGES = [0.3, 0.6]
THIRDS = pr.Edges(EDGES)


def trial(n=900, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.random((n, 4)), columns=["x", "z", "w", "dose"])
    data = data.assign(d=rng.random(n) < 0.4, site=rng.integers(0, 25, n))
    noise = rng.normal(size=n) * (1 + data.d / 2)
    return data.assign(y=np.sin(4 * data.x) + data.z + data.site / 10 + 2 * data.x * data.d + noise)


def reloaded(res, **options):
    res.save(file := io.BytesIO(), **options)
    return pr.load(io.BytesIO(file.getvalue()))


def test_cell_effects_are_differences_of_means_with_welchs_errors():
    data = trial()
    res = pr.fit("y ~ x", data, treatment="d", partition=THIRDS)
    for cell, rows in data.groupby(np.searchsorted(EDGES, data.x)):
        welch = stats.ttest_ind(rows.y[rows.d], rows.y[~rows.d], equal_var=False)
        found = res.cells.loc[cell]
        assert (found.n, found.n_treated) == (len(rows), rows.d.sum())
        assert_allclose(found.estimate / found.se, welch.statistic)
        assert_allclose([found.ci_lower, found.ci_upper], welch.confidence_interval(), atol=2e-3)
        assert_allclose(res.baseline.cells.estimate[cell], rows.y[~rows.d].mean())


@pytest.mark.parametrize("treatment", ["d", "dose"])
@pytest.mark.parametrize("sizes", [(0, 0), (1, 0), (3, 0), (2, 2)])
@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HC3"},
        {"cov_type": "nonrobust", "controls": "z", "weights": "w"},
        {"cov_type": "HC1", "controls": "z", "absorb": "site"},
        {"cov_type": "CR0", "controls": "z", "cluster": "site"},
        {"cov_type": "HAC", "maxlags": 2},
    ],
    ids=lambda options: options["cov_type"],
)
def test_effects_match_a_regression_on_explicit_columns(treatment, sizes, options):
    data, (degree, smoothness), new = trial(), sizes, np.array([0.1, 0.45, 0.9])
    res = pr.fit(
        "y ~ x",
        data,
        treatment=treatment,
        partition=THIRDS,
        degree=degree,
        smoothness=smoothness,
        **options,
    )

    def columns(x):
        if smoothness:
            return BSpline.design_matrix(x, [0] * 3 + EDGES + [1] * 3, degree).toarray()
        cells = np.eye(3)[np.searchsorted(EDGES, x)]
        return np.hstack([cells * (x[:, np.newaxis] - 0.5) ** p for p in range(degree + 1)])

    own = columns(data.x.to_numpy())
    others = [data[["z"]]] * ("controls" in options)
    others += [np.eye(25)[data.site][:, 1:]] * ("absorb" in options)
    exog = np.hstack([own * data[[treatment]].to_numpy(), own, *others]).astype(float)
    errors = {
        "CR0": ("cluster", {"groups": data.site, "use_correction": False}),
        "HAC": ("HAC", {"maxlags": 2, "use_correction": False}),
    }.get(options["cov_type"], (options["cov_type"], {}))
    ols = sm.WLS(data.y, exog, data.w if "weights" in options else 1.0).fit("qr", *errors)
    effect = slice(own.shape[1])
    assert_allclose(res.predict(new), columns(new) @ ols.params.to_numpy()[effect], rtol=1e-7)
    at_means = columns(res.cells.x_mean.to_numpy())
    covariance = at_means @ ols.cov_params().to_numpy()[effect, effect] @ at_means.T
    assert_allclose(res.cells.se, np.sqrt(np.diag(covariance)), rtol=1e-7)
    assert_allclose(res.resid, ols.resid, atol=1e-8)
    effects = own @ ols.params.to_numpy()[effect]
    average = np.average(effects, weights=data.w if "weights" in options else None)
    assert_allclose(res.average().estimate, average)
    assert res.df_resid == ols.df_resid


def test_the_averages_error_includes_the_sampling_of_x():
    data = trial()
    res = pr.fit("y ~ x", data, treatment="d", partition=THIRDS)
    cells, found = res.cells, res.average()
    share = cells.n / len(data)
    between = share @ (cells.estimate - found.estimate) ** 2 / (len(data) - 1)
    assert_allclose(found.se**2, share**2 @ cells.se**2 + between)


def test_every_coding_of_two_arms_gives_the_same_effect():
    data = trial()
    names = pd.Categorical(np.where(data.d, "drug", "placebo"), ["unused", "placebo", "drug"])
    expected = pr.fit("y ~ x", data, treatment="d").cells
    for arms in (data.d.astype("int8"), np.where(data.d, "treated", "control"), names):
        assert_frame_equal(pr.fit("y ~ x", data, treatment=arms).cells, expected)
    notes = " ".join(pr.fit("y ~ x", data.assign(arm=names), treatment="arm").summary().notes)
    assert "arm = drug against placebo" in notes and "randomly assigned" in notes


@pytest.mark.parametrize("treated", [False, True])
@pytest.mark.parametrize("options", [{}, {"degree": 1}, {"absorb": "site"}])
def test_a_cell_with_one_arm_has_no_effect_and_is_flagged(treated, options):
    data = trial()
    data.loc[data.x > 0.6, "d"] = treated
    res = pr.fit("y ~ x", data, treatment="d", partition=THIRDS, **options)
    for fit in (res, reloaded(res)):
        assert fit.cells.estimate.isna().tolist() == [False, False, True]
        assert fit.diagnostics()["flags"].str.contains("one arm").tolist() == [False, False, True]
        assert np.isnan(fit.predict([0.8])) and np.isnan(fit.baseline.predict([0.8])) == treated
    assert_allclose(res.average().estimate, res.predict(data).mean())
    assert res.fittedvalues.notna().all()


def test_one_treated_row_or_cluster_gives_no_error():
    data = trial()
    last = data.x > 0.6
    alone = data.assign(d=data.d.mask(last, data.index == last.idxmax()))
    one_site = data.assign(d=data.d.mask(last, data.site == 0))
    for rows, errors in ((alone, {"cov_type": "HC1"}), (one_site, {"cluster": "site"})):
        cells = pr.fit("y ~ x", rows, treatment="d", partition=THIRDS, **errors).cells
        assert cells.estimate.notna().all() and cells.se.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"treatment": "even", "absorb": "site"}, "effects of site absorb the treatment"),
        ({"treatment": "three"}, "two levels"),
        ({"treatment": np.ones(900)}, "same in every row"),
        ({"treatment": "late", "partition": THIRDS}, "no cell has an effect of 'late'"),
        ({"treatment": "d", "quantile": 0.5}, "least squares"),
    ],
)
def test_an_effect_that_cannot_be_had_is_refused(options, message):
    data = trial().eval("even = site % 2").eval("late = x > 0.6")
    with pytest.raises(ValueError, match=message):
        pr.fit("y ~ x", data.assign(three=np.array(list("abc"))[data.site % 3]), **options)


def test_a_treatment_is_refused_on_dask():
    with pytest.raises(ValueError, match="treatment= is not supported"):
        pr.fit("y ~ x", dd.from_pandas(trial(), 2), treatment="d")


@pytest.mark.parametrize("rule", [pr.Tree(), pr.Tree(leaves=2), pr.OptimalTree(max_depth=1)])
def test_trees_split_on_the_effect_and_not_on_the_level(rule):
    data = trial(4000)
    data["y"] = (
        10 * (data.x > 0.5)
        + 2 * data.d * (data.z > 0.5)
        + np.random.default_rng(1).normal(size=4000)
    )
    res = pr.fit("y ~ x + z + w", data, treatment="d", partition=rule)
    assert res.partition.axis[0] == 1 and abs(res.partition.threshold[0] - 0.5) < 0.1
    assert res.nobs == 2000 and res.cells.se.notna().all()


def test_an_automatic_size_follows_the_baseline_where_the_treatment_depends_on_x():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    d = rng.random(20_000) < 0.1 + 0.8 * x
    found = pr.fit(
        "y ~ x", {"x": x, "y": 10 * x + d + rng.normal(size=20_000)}, treatment=d
    ).average()
    assert abs(found.estimate - 1) < 3 * found.se


@pytest.mark.parametrize(
    "formula, rule",
    [
        *(("y ~ x", rule) for rule in (None, pr.KSpacing(), pr.KThreshold(), pr.Dyadic())),
        *(("y ~ x + z", rule) for rule in (pr.Gessaman(), pr.Cubic(), pr.Voronoi(), pr.Tree())),
        ("y ~ C(site)", None),
    ],
)
def test_every_rule_gives_effects_that_survive_saving(formula, rule):
    data = trial()
    res = pr.fit(formula, data, treatment="d", partition=rule, controls="w")
    assert abs(res.average().estimate - 1) < 4 * res.average().se
    loaded = reloaded(res)
    assert_series_equal(loaded.average(), res.average())
    assert loaded.summary().as_text() == res.summary().as_text()
    assert loaded.baseline.summary().as_text() == res.baseline.summary().as_text()
    assert_series_equal(loaded.baseline.predict(data), res.baseline.predict(data))
    assert_series_equal(reloaded(res, keep_data=True).resid, res.resid)


def test_bands_and_tests_concern_the_effect():
    data = trial(4000)
    res = pr.fit("y ~ x", data, treatment="d", controls="z", absorb="site")
    band, level = res.conf_band(), res.baseline.conf_band()
    assert ((band.lower < 2 * band.x) & (2 * band.x < band.upper)).all()
    truth = np.sin(4 * level.x) + data.z.mean() + data.site.mean() / 10
    assert ((level.lower < truth) & (truth < level.upper)).all()
    assert res.test_polynomial(0).pvalue < 0.01 < res.test_polynomial(1).pvalue
    assert res.baseline.test_polynomial(1).pvalue < 0.01
    groups = pr.fit("y ~ x", data.assign(g=data.z > 0.5), treatment="d", by="g", cluster="site")
    assert groups.compare().pvalue > 0.01 and reloaded(groups).compare() == groups.compare()


@pytest.mark.parametrize(("kind", "axis"), [("curve", "y"), ("forest", "x")])
def test_a_plot_names_the_effect_and_shows_zero(kind, axis):
    data = trial(2000)
    res = pr.fit("y ~ x", data.assign(y=data.y + 20 * data.d), treatment="d")
    ax, level = (fit.plot(Figure().subplots(), kind) for fit in (res, res.baseline))
    assert getattr(ax, f"get_{axis}label")() == "effect of d on y"
    assert getattr(level, f"get_{axis}label")() == "y"
    low, high = getattr(ax, f"get_{axis}lim")()
    assert low < 0 and high > 20


def test_a_band_is_sized_for_the_classes_when_x_and_the_treatment_belong_to_them():
    rng, covered, widths = np.random.default_rng(0), [], []
    room = np.arange(5400) // 18
    for _ in range(40):
        x, d = rng.gamma(3, 3, 300).round()[room], (rng.random(300) < 0.35)[room]
        y = d * np.sqrt(x) / 5 + np.log1p(x) + rng.normal(size=300)[room] + rng.normal(0, 2, 5400)
        data = {"y": y, "x": x, "d": d, "school": room // 4}
        res = pr.fit("y ~ x", data, treatment="d", cluster="school")
        band = res.conf_band()
        truth = np.sqrt(band.x) / 5
        covered.append(((band.lower < truth) & (truth < band.upper)).all())
        reach = res.cells.ci_upper.max() - res.cells.ci_lower.min()
        widths.append((band.upper - band.lower).median() / reach)
    assert np.mean(covered) >= 0.85
    assert np.median(widths) < 2
