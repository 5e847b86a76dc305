"""Scorecards, weights of evidence in scikit-learn, and calibration plots."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.isotonic import IsotonicRegression

import partreg as pr
from partreg.sklearn import PartitionRegressor, PartitionTransformer

RULE = pr.Edges([0.2, 0.5])


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    p, w = rng.beta(1, 2, 1000), rng.uniform(0.5, 2, 1000)
    return pd.DataFrame(
        {"y": 1 * (rng.random(1000) < p), "p": np.where(w < 0.6, np.nan, p), "w": w}
    )


def reopened(results):
    results.save(file := io.BytesIO())
    return pr.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_scorecard_is_a_cross_table(rows, weights):
    results = pr.fit("y ~ p", rows, partition=RULE, missing="keep", weights=weights, family="logit")
    card = results.scorecard()
    table = pd.crosstab(
        results.apply(), rows.y, rows.w if weights else rows.w * 0 + 1, aggfunc="sum"
    )
    shares = table / table.sum()
    assert list(card) == ["rule", "n", "events", "rate", "woe", "iv"]
    assert_allclose(card.woe, np.log(shares[0] / shares[1]))
    assert_allclose(card.iv, (shares[0] - shares[1]) * card.woe)
    assert_allclose(card.rate, results.cells.estimate)
    assert weights or card.events.tolist() == table[1].tolist()
    assert_frame_equal(reopened(results).scorecard(), card)


def test_cells_of_one_kind_have_finite_evidence_in_order():
    y = [0, 0] + [0] * 30 + [1] + [0, 1] * 5 + [1] * 20
    x = [1] * 2 + [2] * 31 + [3] * 10 + [4] * 20
    card = pr.fit("y ~ x", {"x": x, "y": y}, partition=pr.Edges([1, 2, 3])).scorecard()
    assert_allclose(np.exp(card.woe) * 37 / 26, [30, 30, 1, 0.5 / 20])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("w ~ p", {}, "a response of 0 and 1"),
        ("I(y + 1) ~ p", {}, "a response of 0 and 1"),
        ("I(y / 2) ~ p", {}, "a response of 0 and 1"),
        ("I(y * 0) ~ p", {}, "needs both 0 and 1"),
        ("y ~ p", {"controls": "w"}, "ignore the controls"),
    ],
)
def test_a_scorecard_is_refused_where_it_would_mislead(rows, formula, options, message):
    with pytest.raises(ValueError, match=message):
        pr.fit(formula, rows, partition=RULE, **options).scorecard()


def test_the_transformer_gives_each_rows_weight_of_evidence(rows):
    results = pr.fit("y ~ p", rows, partition=RULE, missing="keep")
    transformer = PartitionTransformer(RULE, output="woe").set_output(transform="pandas")
    found = transformer.fit_transform(rows[["p"]], rows.y)
    assert_allclose(found["woe"], results.scorecard().woe[results.apply()])
    transformer.fit(rows.dropna()[["p"]], rows.dropna().y)
    assert (transformer.transform(rows[["p"]])["woe"][rows.p.isna()] == 0).all()


def test_estimators_take_gaps_where_the_rule_does(rows):
    for rule, names in (None, ["p"]), (None, ["p", "w"]), (pr.Tree(leaves=3), ["p", "w"]):
        model = PartitionRegressor(rule).fit(rows[names].to_numpy(), rows.y)
        assert model.results_.nobs == len(rows)
        assert np.isfinite(model.predict(np.full((1, len(names)), np.nan)))
    with pytest.raises(ValueError, match="NaN in 'p'"):
        PartitionRegressor(pr.Voronoi(3)).fit(rows[["p", "w"]], rows.y)
    with pytest.raises(ValueError, match="NaN"):
        PartitionRegressor().fit(rows[["w"]], rows.p)


@pytest.mark.parametrize("rule", [RULE, pr.Isotonic(honest=True)], ids=str)
def test_the_calibration_curve_is_the_isotonic_fit_to_all_rows(rows, rule):
    results = pr.fit("y ~ p", rows, partition=rule, missing="keep", weights="w")
    layers, known = dict(list(results.plot_data("calibration").groupby("layer"))), rows.dropna()
    peer = IsotonicRegression().fit(known.p, known.y, known.w)
    assert_allclose(layers["curve"].estimate, peer.predict(layers["curve"].x))
    assert_allclose(layers["dots"][["x", "estimate"]], results.cells[["p_mean", "estimate"]][:-1])
    assert layers["diagonal"].estimate.tolist() == [known.p.min(), known.p.max()]
    matplotlib.use("Agg")
    assert results.plot(kind="calibration").get_xlabel() == "predicted y"
    matplotlib.pyplot.close("all")
    with pytest.warns(UserWarning, match="left out"):
        assert {*reopened(results).plot_data("calibration").layer} == {"dots", "diagonal"}


def test_the_band_holds_calibrated_curves_and_not_others():
    rng = np.random.default_rng(1)
    p = rng.beta(1, 3, 3000)
    frame = pr.fit("y ~ p", {"p": p, "y": 1 * (p > 0.3)}, partition=RULE).plot_data("calibration")
    band = frame[(frame.layer == "band") & frame.x.between(0.05, 0.7)]

    def share_inside(truth):
        curve = IsotonicRegression().fit(p, rng.random(len(p)) < truth).predict(band.x)
        return np.mean((band.lower <= curve) & (curve <= band.upper))

    assert 0.93 < np.mean([share_inside(p) for _ in range(200)]) < 0.97
    assert share_inside(p**1.5) < 0.2


@pytest.mark.parametrize(
    ("formula", "message"), [("y ~ w", "needs probabilities"), ("y ~ p + w", "one numeric")]
)
def test_calibration_needs_one_prediction(rows, formula, message):
    with pytest.raises(ValueError, match=message):
        pr.fit(formula, rows).plot_data("calibration")
