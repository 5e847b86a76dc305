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


def test_a_period_that_the_fit_never_saw_has_no_cells(panel):
    panel.loc[panel.month == 3, "y"] = np.nan
    results = pr.fit("y ~ x", panel, partition=FIFTHS)
    new = pd.DataFrame({"x": [0.0, 0.0, np.nan, 0.0], "month": [23, np.nan, 1, 0]})
    assert results.apply(new).tolist()[:3] == [0, -1, -1]
    for month in (3, 24):
        with pytest.warns(UserWarning, match="never saw"):
            assert results.predict(new.assign(month=month)).isna().all()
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


def newey_west(series):
    """Return a series' mean and its error, with the usual number of lags."""
    import statsmodels.api as sm

    lags = {"maxlags": int(4 * (len(series) / 100) ** (2 / 9))}
    found = sm.OLS(np.asarray(series), np.ones(len(series))).fit(cov_type="HAC", cov_kwds=lags)
    return found.params[0], found.bse[0]


def persistent(periods, firms=20):
    """Return a panel in which the return to a 0/1 signal is autocorrelated."""
    generator = np.random.default_rng(0)
    month, x = np.divmod(np.arange(periods * firms), firms)
    premium = np.convolve(generator.normal(size=periods + 3), np.ones(4), "valid")
    y = (x % 2) * premium[month] + generator.normal(size=len(x))
    data = pd.DataFrame({"month": month, "x": x % 2.0, "y": y, "w": generator.random(len(x)) + 1})
    return data.assign(copies=x % 3 + 1).sample(frac=1, random_state=0)


def spreads(data, weights="one"):
    """Return high less low in each month that has both."""
    data = data.assign(one=1.0).eval(f"total = y * {weights}")
    sums = data.groupby(["month", "x"])[["total", weights]].sum()
    means = (sums.total / sums[weights]).unstack()
    return (means[1] - means[0]).dropna()


@pytest.mark.parametrize("flat", [[0], [40], [10, 11, 12, 99]])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"freq_weights": "copies"}])
def test_a_period_with_one_value_adds_nothing_to_the_spread(flat, options):
    data = persistent(100)
    data.loc[data.month.isin(flat), ["x", "y"]] = 0.0, 300.0
    rule = pr.EqualCount(within="month")
    results = pr.fit("y ~ x", data, partition=rule, **options)
    results.save(file := io.BytesIO(), keep_data=True)
    expected = pr.fit("y ~ x", data[~data.month.isin(flat)], partition=rule, **options)
    for copy in (results, pr.load(io.BytesIO(file.getvalue()))):
        found = copy.spread()
        np.testing.assert_allclose(found[:2], newey_west(spreads(data, *options.values())))
        pd.testing.assert_series_equal(found, expected.spread())
        pd.testing.assert_frame_equal(copy.cells, expected.cells)
        pd.testing.assert_series_equal(copy.resid, expected.resid)
        assert f"of {len(flat)} period" in " ".join(copy.summary().notes)


@pytest.mark.parametrize(
    "options",
    [{"controls": "z"}, {"absorb": "firm"}, {"cluster": "month"}, {"family": "poisson"}],
    ids=str,
)
def test_a_period_with_one_row_or_one_value_is_in_no_cell(panel, options):
    panel = panel.assign(y=np.exp(panel.y / 3), firm=panel.index % 50).iloc[49:]
    panel.loc[panel.month == 7, "x"] = 1.0
    results, expected = (
        pr.fit("y ~ x", rows, partition=FIFTHS, **options)
        for rows in (panel, panel[~panel.month.isin([0, 7])])
    )
    pd.testing.assert_frame_equal(results.cells, expected.cells)


def test_a_group_that_lacks_an_end_in_some_periods_keeps_its_middle_cells(panel):
    cell = pr.fit("y ~ x", panel, partition=FIFTHS).apply()
    panel["big"] = (panel.index % 2 == 0) & ~((cell == 4) & (panel.month < 6))
    found = pr.fit("y ~ x", panel, partition=FIFTHS, by="big", shared_cells=True)[True]
    means = panel[panel.big].groupby(["month", cell]).y.mean().unstack()
    np.testing.assert_allclose(found.spread().estimate, (means[4] - means[0]).mean())
    np.testing.assert_allclose(found.cells.estimate[1:4], means.mean()[1:4])


MONTHS = pd.date_range("2019-11", periods=60, freq="MS")
QUARTERS = pd.period_range("1998Q3", periods=60, freq="Q")
LABELS = [
    *([form.format(t) for t in range(60)] for form in ("week {}", "t{}", "Wave_{}", "{}", "wk-{}")),
    [f"t{t:+}" for t in range(-20, 40)],
    [f"year {t // 12 + 8}, month {t % 12 + 1}" for t in range(60)],
    [f"week {t % 30 + 1} of {t // 30 + 2019}" for t in range(60)],
    [f"{month.year}-{month.month}" for month in MONTHS],
    [f"{month.year}.{month.month}" for month in MONTHS],
    [f"{month.month}-{month.year}" for month in MONTHS],
    [f"{year}-{year + 1}" for year in range(1960, 2020)],
    [str(2000 + quarter / 4) for quarter in range(60)],
    *(list(MONTHS.strftime(form)) for form in ("%b %Y", "%B-%Y", "%d %b %Y", "%m/%Y", "%Ym%m")),
    list(MONTHS.strftime("%m.%Y")),
    *(list(QUARTERS.strftime(form)) for form in ("Q%q %Y", "%YQ%q", "%qQ%Y")),
    list(pd.date_range("2020-01-20", periods=60).strftime("%b %d, %Y")),
    list(MONTHS[2:14].strftime("%B")),
    list(MONTHS[4:12].strftime("%b")),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: labels[1])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_labelled_periods_are_put_in_order_of_time(labels, dtype):
    data = persistent(len(labels))
    data["label"] = pd.Series(np.array(labels)[data.month], data.index).astype(dtype)
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(2, within="label"))
    np.testing.assert_allclose(results.spread()[:2], newey_west(spreads(data)))
    pd.testing.assert_series_equal(results.predict(data), results.fittedvalues)
    by_label, by_number = (
        pr.fit("y ~ x", data, cov_type="HAC", time=time).bse for time in ("label", "month")
    )
    pd.testing.assert_series_equal(by_label, by_number)


@pytest.mark.parametrize(
    "labels",
    [
        ["baseline", "week 1", "week 2", "week 10"],
        ["week 1", "week 01", "week 2", "week 3"],
        ["Nov", "Dec", "Jan", "Feb"],
        ["Nov-19", "Dec-19", "Jan-20", "Feb-20"],
        ["Q3 19", "Q4 19", "Q1 20", "Q2 20"],
        ["1/2/2020", "2/1/2020", "3/1/2020", "1/3/2020"],
        ["Fall 2019", "Spring 2020", "Fall 2020", "Spring 2021"],
        ["3 days", "1 week", "2 months", "10 days"],
    ],
    ids=lambda labels: labels[0],
)
def test_times_whose_order_is_unclear_are_refused(labels):
    data = persistent(4).assign(label=lambda d: np.array(labels)[d.month])
    for options in (
        {"partition": pr.EqualCount(within="label")},
        {"cov_type": "HAC", "time": "label"},
    ):
        with pytest.raises(ValueError, match="'label'.*order of the periods is unclear"):
            pr.fit("y ~ x", data, **options)


def test_numbered_labels_in_any_language_are_times_if_they_are_given_as_such():
    data = persistent(30).assign(label=lambda d: "semana " + d.month.astype(str))
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(2, within="label"), time="label")
    np.testing.assert_allclose(results.spread()[:2], newey_west(spreads(data)))


@pytest.mark.parametrize(
    "label", [lambda m: f"industry {chr(122 - m)}", "industry {}".format, "{0}0-{0}9 years".format]
)
def test_labels_without_an_order_get_no_lags(panel, label):
    labelled = panel.assign(month=panel.month.map(label))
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
