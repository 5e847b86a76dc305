"""Sorts, spreads and grids as a user meets them. validation/ compares sorts with R."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import partreg as pr

FIFTHS = pr.EqualCount(5, within="month")


@pytest.fixture
def panel():
    generator = np.random.default_rng(4)
    month = np.repeat(np.arange(24), 50)
    x, z = generator.normal(month), generator.normal(size=1200)
    y = x - month + z + generator.normal(size=24)[month]
    return pd.DataFrame({"month": month, "x": x, "z": z, "y": y, "w": generator.random(1200) + 0.1})


@pytest.mark.parametrize("weights", [None, "w"])
def test_each_period_is_cut_as_it_would_be_alone(panel, weights):
    panel["x"] = panel.x.where(panel.month % 2 == 0, panel.x.clip(lower=panel.month).round(1))
    panel = panel.sample(frac=1, random_state=0)
    results = pr.fit("y ~ x", panel, partition=FIFTHS, weights=weights)
    alone = pr.fit("y ~ x", panel, partition=pr.EqualCount(5), weights=weights, by="month")
    cells = pd.concat(fit.apply() for fit in alone.values())
    pd.testing.assert_series_equal(results.apply(), cells[panel.index])
    np.testing.assert_allclose(results.cells.estimate, alone.cells.estimate.groupby("cell").mean())
    assert results.cells.n.tolist() == cells.value_counts().sort_index().tolist()


@pytest.mark.parametrize(
    "written",
    [
        lambda months: months,
        lambda months: months.to_timestamp(),
        lambda months: months.astype(str),
        lambda months: pd.Categorical(
            months.strftime("%b %Y"), months.strftime("%b %Y").unique(), True
        ),
    ],
)
def test_periods_as_people_write_them_survive_saving(panel, written):
    wanted = pr.fit("y ~ x", panel, partition=FIFTHS)
    data = panel.assign(
        month=written(pd.period_range("2019-03", periods=24, freq="M")[panel.month])
    )
    results = pr.fit("y ~ x", data, partition=FIFTHS)
    copies = [pickle.loads(pickle.dumps(results))]
    for keep_data in (False, True):
        results.save(file := io.BytesIO(), keep_data=keep_data)
        copies.append(pr.load(io.BytesIO(file.getvalue())))
    for copy in (results, *copies):
        pd.testing.assert_series_equal(copy.spread(), wanted.spread())
        pd.testing.assert_series_equal(copy.predict(data), wanted.fittedvalues)
        assert str(copy.summary()) == str(wanted.summary())
    pd.testing.assert_frame_equal(copies[-1].quantile(0.5), wanted.quantile(0.5))


def test_new_rows_need_a_period_that_the_fit_saw(panel):
    panel.loc[panel.month == 3, "y"] = np.nan
    results = pr.fit("y ~ x", panel, partition=FIFTHS)
    new = pd.DataFrame({"x": [0.0, 0.0, np.nan, 0.0], "month": [23, np.nan, 1, 0]})
    assert results.apply(new).tolist()[:3] == [0, -1, -1]
    for month in (3, 24):
        with pytest.raises(ValueError, match=f"'month' has level {month}, which the fit never saw"):
            results.predict(new.assign(month=month))
    with pytest.raises(ValueError, match="needs the column 'month'"):
        results.predict(new[["x"]])
    for question in (results.conf_band, results.get_prediction, lambda: results.test_polynomial(1)):
        with pytest.raises(ValueError, match="differ from period to period"):
            question()


def test_a_thin_period_still_has_a_lowest_and_a_highest_cell(panel):
    results = pr.fit("y ~ x", panel.iloc[47:], partition=FIFTHS)
    assert results.apply().iloc[:3].sort_values().tolist() == [0, 2, 4]
    assert "fill every cell: 1." in " ".join(results.summary().notes)
    few = pr.fit("y ~ x", panel.assign(x=panel.x > panel.month).astype(float), partition=FIFTHS)
    assert len(few.cells) == few.partition.n_cells == 2


def test_labels_without_an_order_get_no_lags(panel):
    labelled = panel.assign(month=[f"industry {chr(122 - m)}" for m in panel.month])
    wanted = pr.fit("y ~ x", panel, partition=FIFTHS, maxlags=0).spread()
    pd.testing.assert_series_equal(pr.fit("y ~ x", labelled, partition=FIFTHS).spread(), wanted)


def test_controls_and_clusters_are_those_of_the_weighted_regression(panel):
    import statsmodels.formula.api as smf

    results = pr.fit(
        "y ~ x", panel.iloc[7:], partition=FIFTHS, controls="z", cluster="month", cov_type="CR1"
    )
    rows = panel.iloc[7:].assign(cell=results.apply())
    weights = 1 / rows.groupby(["month", "cell"]).y.transform("size")
    theirs = smf.wls("y ~ C(cell) + z", rows, weights=weights).fit(
        "pinv", "cluster", {"groups": rows.month}
    )
    found = theirs.params["C(cell)[T.4]"], theirs.bse["C(cell)[T.4]"]
    np.testing.assert_allclose(results.spread()[["estimate", "se"]], found)


def test_counts_and_reference_rows_without_periods(panel):
    panel["big"] = panel.z > 0
    plain = pr.fit("y ~ x", panel[panel.big], partition=pr.EqualCount(4)).partition
    rule = pr.EqualCount(4, weighted=False, reference="big")
    results = pr.fit("y ~ x", panel, partition=rule, weights="w")
    assert results.partition == plain and results.nobs == 1200


@pytest.mark.parametrize("rule", [pr.EqualCount(4), pr.Voronoi(4), pr.Edges([-99, 5, 20])])
def test_the_spread_of_cell_means_is_welchs_test(panel, rule):
    results = pr.fit("y ~ x", panel, partition=rule)
    low, high = (
        panel.y[results.apply() == results.apply()[row]]
        for row in panel.x.agg(["idxmin", "idxmax"])
    )
    test = stats.ttest_ind(high, low, equal_var=False)
    found = results.spread()[["ci_lower", "ci_upper", "pvalue"]]
    np.testing.assert_allclose(found, [*test.confidence_interval(), test.pvalue])


def test_a_spread_of_probabilities_is_on_their_scale(panel):
    options = {"partition": pr.EqualCount(3), "cov_type": "HC0"}
    panel["y"] = panel.y > 0
    logit, linear = (pr.fit("y ~ z", panel, family=f, **options).spread() for f in ("logit", None))
    np.testing.assert_allclose(logit[["estimate", "se"]], linear[["estimate", "se"]], rtol=1e-6)


@pytest.mark.parametrize("closed", ["right", "left"])
def test_a_grid_on_given_edges(panel, closed):
    rule = pr.Edges({"z": [-0.5, 0.5], "month": [6, 12, 18]}, closed)
    results = pr.fit("y ~ month + z", panel, partition=rule)
    cuts = [
        pd.cut(panel[name], [-np.inf, *rule.edges[name], np.inf], right=closed == "right")
        for name in ("month", "z")
    ]
    means = panel.y.groupby(cuts, observed=True).mean()
    results.save(file := io.BytesIO())
    for copy in (results, pr.load(io.BytesIO(file.getvalue()))):
        np.testing.assert_allclose(copy.cells.estimate, means)
        assert copy.spread().estimate == pytest.approx(means.iloc[-1] - means.iloc[0])
        assert copy.plot_data().cell.nunique() == 12
    sign = "<=" if closed == "right" else "<"
    assert results.cells.rule[0] == f"month {sign} 6 & z {sign} -0.5"
    surface = pr.fit(
        "y ~ month + z", panel.assign(y=panel.z * 2), partition=rule, degree=1, smoothness=1
    )
    np.testing.assert_allclose(surface.fittedvalues, 2 * panel.z, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"degree": 1}, "averages means"),
        ({}, {"partition": pr.EqualCount(within="mnth")}, "Did you mean 'month'"),
        ({"month": lambda d: (d.month + 1).astype(str) + "/1/2020"}, {}, "order of the periods"),
        (
            {"r": lambda d: d.month != 7},
            {"partition": pr.EqualCount(within="month", reference="r")},
            "month = 7 has no reference rows",
        ),
        ({}, {"partition": pr.EqualCount(reference="month")}, "must be true or false"),
        ({}, {"partition": pr.Edges({"z": [0]})}, r"edges are for \['z'\]"),
    ],
)
def test_refusals_name_their_cause(panel, change, options, message):
    with pytest.raises(ValueError, match=message):
        pr.fit("y ~ x", panel.assign(**change), **{"partition": FIFTHS, **options})


def test_rows_kept_without_a_predictor_are_in_no_spread_or_reference(panel):
    panel = panel.assign(x=panel.x.mask(panel.w > 1), big=panel.z > 0)
    rule = pr.EqualCount(4, reference="big")
    kept, dropped = (pr.fit("y ~ x", panel, partition=rule, missing=m) for m in ("keep", "drop"))
    pd.testing.assert_series_equal(kept.spread(), dropped.spread())
