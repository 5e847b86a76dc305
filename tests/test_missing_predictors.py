"""missing="keep": a last cell with one predictor, and a learnt side at each split of a tree."""

import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.tree import DecisionTreeRegressor

import partreg as pr
from validation.tree_reference import same_cells

RULES = [
    None,
    pr.KSpacing(100),
    pr.Edges([0.3, 0.6]),
    pr.Cubic(0.3),
    pr.Voronoi(3),
    pr.Tree(leaves=3),
    pr.OptimalTree(leaves=3, monotone="auto"),
    pr.Isotonic(),
]


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(0), 600
    rows = pd.DataFrame(rng.random((n, 4)), columns=["x", "z", "w", "wt"])
    rows["kind"], rows["firm"] = rng.choice(list("abc"), n), rng.integers(0, 8, n)
    lost = rng.random(n) < 0.1 + 0.03 * rows.firm
    rows["y"] = 2 * rows.x + rows.z + rows.w + rows.firm / 4 + 3 * lost + rng.normal(size=n) / 2
    rows["event"] = 1 * (rows.y > 3.5)
    rows["x"] = rows.x.mask(lost)
    return rows.assign(z=rows.z.mask(rng.random(n) < 0.1), kind=rows.kind.mask(rows.index < 50))


def keeping(formula, rows, rule=None, **options):
    return pr.fit(formula, rows, partition=rule, missing="keep", **options)


def reopened(results, keep_data=False):
    file = io.BytesIO()
    results.save(file, keep_data=keep_data)
    return pr.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_gaps_form_a_last_cell(rows, rule):
    kept = keeping("y ~ x", rows, rule)
    last, gaps = kept.cells.iloc[-1], rows.x.isna()
    assert last.rule == "x is missing" and np.isnan(last.x_mean)
    assert (kept.apply() == last.name).equals(gaps)
    assert_allclose(kept.predict(rows)[gaps], last.estimate)
    if kept.nobs == len(rows):
        assert (last.n, last.estimate) == (gaps.sum(), pytest.approx(rows.y[gaps].mean()))
        dropped = pr.fit("y ~ x", rows, partition=rule)
        assert_frame_equal(kept.cells[:-1], dropped.cells)
    assert "x is missing" in str(kept.summary()) and kept.conditions().cells > 1
    for other in reopened(kept), pickle.loads(pickle.dumps(kept)):
        assert_frame_equal(other.cells, kept.cells)
        assert other.partition == kept.partition and other.predict(rows).equals(kept.predict(rows))
    assert reopened(kept, keep_data=True).resid.equals(kept.resid)


@pytest.mark.parametrize("smoothness", [0, 1])
@pytest.mark.parametrize("family", [None, "logit"])
def test_lines_and_controls_are_fitted_jointly_with_the_gaps(rows, smoothness, family):
    gaps, x = rows.x.isna(), rows.x.fillna(0)
    rows = rows.assign(y=rows.event.mask(gaps, rows.index % 2)) if family else rows
    options = {"degree": 1, "smoothness": smoothness, "controls": "w", "family": family}
    kept = keeping("y ~ x", rows, pr.Edges([0.5]), cov_type="HC0", **options)
    jump = [] if smoothness else [x > 0.5]
    design = np.column_stack([gaps, ~gaps, x, np.maximum(x - 0.5, 0), *jump, rows.w])
    peer = sm.GLM(rows.y, design, family and sm.families.Binomial()).fit(cov_type="HC0")
    assert_allclose(kept.fittedvalues, peer.fittedvalues, atol=1e-6)
    assert kept.bse["w"] == pytest.approx(peer.bse.iloc[-1], rel=1e-5)
    assert np.isfinite(kept.cells.se).all()


@pytest.mark.parametrize(
    "options",
    [{}, {"degree": 1, "weights": "wt"}, {"cluster": "firm"}, {"degree": 2, "smoothness": 2}],
    ids=str,
)
def test_bands_and_tests_concern_the_rows_that_have_x(rows, options):
    rule = pr.Edges([0.3, 0.6])
    kept, dropped = (
        keeping("y ~ x", rows, rule, **options),
        pr.fit("y ~ x", rows, partition=rule, **options),
    )
    grid = dropped.conf_band()[["x"]]
    for results in kept, reopened(kept):
        assert_frame_equal(results.conf_band(new=grid), dropped.conf_band(new=grid))
        assert results.conf_band().notna().all(axis=None)
    assert kept.test_polynomial(1).pvalue == pytest.approx(
        dropped.test_polynomial(1).pvalue, abs=0.03
    )
    frame = kept.get_prediction(rows).summary_frame()
    gaps, limits = rows.x.isna(), ["mean_ci_lower", "mean_ci_upper"]
    assert_allclose(
        frame.loc[gaps, limits] - kept.cells[["ci_lower", "ci_upper"]].values[-1], 0, atol=1e-9
    )
    assert_allclose(frame.loc[~gaps, limits], dropped.get_prediction(rows[~gaps]).conf_int())
    assert frame.notna().all(axis=None) and not frame.extrapolated.any()


@pytest.mark.parametrize("adjustment", [{"controls": "C(firm)"}, {"absorb": "firm"}], ids=str)
def test_the_band_holds_effects_where_the_dots_do(rows, adjustment):
    """The rows with x come from firms with lower effects, which must not lower the band."""
    rows = rows.assign(y=rows.y + 100 * rows.firm)
    kept = keeping("y ~ x", rows, pr.EqualCount(4), **adjustment)
    dots = kept.cells[:-1]
    band = kept.conf_band(new=dots.x_mean.to_numpy())
    assert_allclose(band.estimate, dots.estimate, atol=0.3)


def test_a_glms_band_holds_absorbed_effects_where_the_dots_do(rows):
    rows = rows.assign(y=np.exp(rows.x.fillna(2) + rows.firm + rows.w / 10))
    kept = keeping("y ~ x", rows, pr.EqualCount(8), family="poisson", absorb="firm")
    dots = kept.cells[:-1]
    assert_allclose(kept.conf_band(new=dots.x_mean.to_numpy()).estimate, dots.estimate, rtol=0.05)


@pytest.mark.parametrize("family", [None, "logit"])
def test_a_gap_that_training_never_saw_gets_the_average(rows, family):
    complete = rows.dropna(subset="x")
    kept = keeping("event ~ x", complete, pr.EqualCount(4), family=family)
    assert kept.partition == pr.fit("event ~ x", complete, partition=pr.EqualCount(4)).partition
    for results in kept, reopened(kept):
        assert results.predict([np.nan]) == pytest.approx(complete.event.mean())
    assert kept.get_prediction([np.nan]).summary_frame().extrapolated.all()


def test_the_cell_of_gaps_is_no_neighbour(rows):
    rule, new = pr.Edges([0.5, 2, 3]), np.array([0.1, 0.45, 0.5, 2.5])
    kept, dropped = keeping("y ~ x", rows, rule), pr.fit("y ~ x", rows, partition=rule)
    for smooth in False, True:
        assert_allclose(kept.predict(new, smooth=smooth), dropped.predict(new, smooth=smooth))
        assert kept.predict([np.nan], smooth=smooth) == pytest.approx(kept.cells.estimate.iloc[-1])


def test_categories_and_dates_have_a_cell_of_gaps(rows):
    days = rows.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.x * 99, "D"))
    for name in "kind", "day":
        last = keeping(f"y ~ {name}", days).cells.iloc[-1]
        assert last.rule == f"{name} is missing" and pd.isna(last[f"{name}_mean"])
        assert last.estimate == pytest.approx(rows.y[days[name].isna()].mean())


def test_other_gaps_still_drop_the_row(rows):
    assert keeping("y ~ x", rows, controls="z").nobs == rows.z.count()
    assert keeping("z ~ x", rows).nobs == keeping("y ~ x", rows, weights="z").nobs == rows.z.count()


def test_trees_learn_sides_as_scikit_learn_does(rows):
    x = rows[["x", "z", "w"]]
    kept = keeping("y ~ x + z + w", rows, pr.Tree(max_depth=4, min_leaf=10, honest=False))
    peer = DecisionTreeRegressor(max_depth=4, min_samples_leaf=10).fit(x, rows.y)
    assert same_cells(kept.apply(), peer.apply(x))
    unseen = x.assign(w=np.nan)
    assert_allclose(kept.predict(unseen), peer.predict(unseen))
    assert_allclose(kept.cells.z_mean, rows.z.groupby(kept.apply()).mean())


@pytest.mark.parametrize(
    "rule",
    [None, pr.Tree(leaves=25, honest=False), pr.OptimalTree(max_depth=2, thresholds=8)],
    ids=str,
)
def test_a_trees_rules_say_where_its_gaps_went(rows, rule):
    kept = keeping("y ~ x + z + kind", rows, rule, controls="w")
    cell = kept.apply()
    assert cell.min() >= 0 and kept.predict(rows).notna().all()
    assert reopened(kept).predict(rows).equals(kept.predict(rows))
    for number, text in kept.cells.rule.items():
        for name in "x", "z", "kind":
            gaps = rows[name][cell == number].isna()
            conditions = [part for part in text.split(" & ") if name in part.strip("(").split()]
            if conditions == [f"{name} is missing"]:
                assert gaps.all()
            elif (
                conditions
                and not conditions[0].endswith("or missing)")
                and not kept.model.rule.honest
            ):
                assert not gaps.any()


def test_an_optimal_tree_tries_both_sides():
    x = np.tile([1, 2, 3, np.nan], 8)
    z = np.repeat([0, 1], 16)
    y = np.where(z, ~(x > 1), ~(x <= 2)) + 5 * z
    kept = keeping("y ~ x + z", {"x": x, "z": z, "y": y}, pr.OptimalTree(4, honest=False))
    assert_allclose(kept.fittedvalues, y)
    assert "(x <= 1.5 or missing) & z > 0.5" in set(kept.cells.rule)


def test_jumps_and_polynomials_concern_the_rows_that_have_x(rows):
    options = {"partition": pr.EqualCount(6, breaks=[0.5]), "controls": "w"}
    kept, dropped = (pr.fit("y ~ x", rows, missing=way, **options) for way in ("keep", "drop"))
    for results in kept, reopened(kept):
        assert_frame_equal(results.jump(), dropped.jump())
        assert_allclose(results.fit_polynomial(1).params, dropped.fit_polynomial(1).params)


def test_the_cell_of_gaps_has_a_treatments_effect(rows):
    rows = rows.assign(d=rows.index % 2)
    kept = keeping("y ~ x", rows, pr.EqualCount(3), treatment="d")
    means = rows[rows.x.isna()].groupby("d").y.mean()
    assert kept.predict([np.nan]) == pytest.approx(means[1] - means[0])
    assert kept.conf_band().notna().all(axis=None)


@pytest.mark.parametrize("degree", [0, 1])
def test_plots_give_the_cell_of_gaps_no_place_on_the_axis(rows, degree):
    kept = keeping("y ~ x", rows, pr.EqualCount(4), degree=degree)
    frame = kept.plot_data(polynomial=1).set_index("layer")
    assert frame.loc["missing", "estimate"] == kept.cells.estimate[4] < frame.attrs["y_limits"][1]
    assert frame.drop("missing").cell.max() == kept.plot_data("fan").cell.max() == 3
    line = pr.fit("y ~ x", rows).fit_polynomial(1).predict(frame.x["polynomial"].to_numpy())
    assert_allclose(frame.estimate["polynomial"], line)


def test_groups_keep_their_gaps(rows):
    rows = rows.assign(side=rows.firm % 2, x=rows.x.mask(rows.x.isna() & (rows.firm % 2 == 0), 0.5))
    for shared in False, True:
        groups = keeping("y ~ x", rows, pr.EqualCount(3), by="side", shared_cells=shared)
        assert [len(fit.cells) for fit in groups.values()] == [3, 4]
        assert groups[0].predict([np.nan]) == pytest.approx(rows.y[rows.side == 0].mean())
        assert 0 <= groups.compare().pvalue <= 1


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + z", {"rule": pr.Gessaman()}, "Gessaman has no cell for a row that lacks"),
        ("y ~ x + z", {"rule": pr.Tree(oblique=True)}, "oblique splits and degree="),
        ("y ~ x + z", {"degree": 1}, "oblique splits and degree="),
        ("y ~ I(x * np.nan)", {}, "missing in every row"),
        ("y ~ I(x + np.inf)", {}, "infinite"),
    ],
)
def test_refusals_name_the_cause(rows, formula, options, message):
    with pytest.raises(ValueError, match=message):
        pr.fit(
            formula,
            rows,
            missing="keep",
            partition=options.get("rule"),
            degree=options.get("degree", 0),
        )


def test_dask_is_refused(rows):
    with pytest.raises(ValueError, match="missing='keep' is not supported on a Dask"):
        keeping("y ~ x", dd.from_pandas(rows, npartitions=2))
