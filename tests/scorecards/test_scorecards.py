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


def levels_with(counts):
    """Return a row for each loan, given each level's loans and bad ones."""
    y = np.concatenate([np.arange(n) < bad for n, bad in counts.values()])
    return {"g": np.repeat([*counts], [n for n, _ in counts.values()]), "y": y}


@pytest.mark.parametrize("bad", [0, 1])
def test_a_level_of_one_row_is_no_evidence(bad):
    data = levels_with({"a": (3000, 150), "b": (2000, 10), "c": (1, bad)})
    woe = pr.fit("y ~ g", data).scorecard().woe
    assert abs(woe[2]) < 0.2
    assert woe[1] == pytest.approx(np.log((1990 / (4841 - bad)) / (10 / (160 + bad))))


def test_one_row_in_a_tail_or_a_gap_is_no_evidence():
    data = levels_with({0: (3000, 150), 1: (2000, 10), 2: (900, 90), 3: (1, 0), np.nan: (1, 0)})
    card = pr.fit("y ~ g", data, partition=pr.Edges([0, 1, 2]), missing="keep").scorecard()
    assert card.woe[1] > 2 and (card.woe[3:].abs() < 0.1).all()


def test_a_rare_level_with_clear_evidence_keeps_most_of_it():
    woe = pr.fit("y ~ g", levels_with({"a": (5000, 100), "b": (50, 25)})).scorecard().woe
    assert woe[1] == pytest.approx(np.log(125 / 4925), rel=0.15)


@pytest.mark.parametrize(("n", "titles", "skew"), [(10_000, 3000, 1), (50_000, 2000, 0)])
def test_thousands_of_levels_tell_nothing_once_shuffled(n, titles, skew):
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, titles + 1) ** skew
    title = rng.choice(titles, n, p=shares / shares.sum())
    y = rng.random(n) < rng.beta(1, 4, titles)[title]
    real, shuffled = (
        pr.fit("y ~ C(g)", {"y": y, "g": g}).scorecard().iv.sum()
        for g in (title, rng.permutation(title))
    )
    assert shuffled < 0.02 and real > 0.3


@pytest.mark.parametrize("counted", [False, True])
def test_events_are_counted_whatever_the_weights(rows, counted):
    rows = rows.assign(w=np.where(rows.y, 1, 10), k=1 + counted * (rows.index % 3))
    options = {"partition": RULE, "missing": "keep", "weights": "w", "freq_weights": "k"}
    results = pr.fit("y ~ p", rows, **options)
    expected = (rows.y * rows.k).groupby(results.apply()).sum().tolist()
    assert results.scorecard().events.tolist() == expected
    assert reopened(results).scorecard().events.tolist() == expected


def test_a_whole_number_weight_on_one_outcome_is_no_evidence():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 1500, 3000), "y": rng.random(3000) < 0.4})
    card = pr.fit("y ~ C(g)", data, freq_weights=np.where(data.y, 1, 5)).scorecard()
    assert card.iv.sum() < 0.02
