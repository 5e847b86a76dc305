import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import partreg as pr
from partreg.sklearn import PartitionRegressor, PartitionTransformer


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.random((600, 3))
    return X, np.floor(4 * X[:, 0]) + 0.1 * rng.normal(size=600)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [PartitionRegressor(), PartitionTransformer()], ids=str)
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("rule", [None, pr.Tree(leaves=4), pr.Gessaman(2)], ids=str)
def test_predictions_are_cell_means_of_all_the_rows(data, rule):
    X, y = data
    model = PartitionRegressor(rule).fit(X, y)
    assert model.results_.nobs == len(y)
    means = pd.Series(y).groupby(model.apply(X)).transform("mean")
    np.testing.assert_allclose(model.predict(X), means)
    assert rule is None or (model.partition is rule and rule.honest)


def test_weights_give_weighted_means_by_position(data):
    X, y = data
    index = np.arange(len(y))
    weights = pd.Series(X[:, 1] + 0.1, index[::-1])
    model = PartitionRegressor(pr.Edges([0.5]))
    model.fit(pd.DataFrame({"x": X[:, 0]}), pd.Series(y, np.roll(index, 1)), weights=weights)
    left = X[:, 0] <= 0.5
    expected = np.average(y[left], weights=weights.to_numpy()[left])
    assert model.predict(pd.DataFrame({"x": [0.2]})) == pytest.approx([expected])


@pytest.mark.parametrize("estimator", [PartitionRegressor, PartitionTransformer])
@pytest.mark.parametrize("columns", [1, 2, 3])
def test_sample_weight_acts_as_repeated_rows(data, estimator, columns):
    (X, y), counts = data, np.arange(600) % 4
    X = X[:, :columns]
    model = estimator().fit(X, y, sample_weight=counts)
    repeated = estimator().fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_array_equal(model.apply(X), repeated.apply(X))
    np.testing.assert_allclose(model.results_.params, repeated.results_.params)
    halves = model.fit(X, y, sample_weight=counts / 2).results_.params
    np.testing.assert_allclose(halves, estimator().fit(X, y, weights=counts).results_.params)


def test_search_over_a_rules_size_in_a_pipeline(data):
    X, y = data
    rule = pr.Tree(min_leaf=3)
    pipeline = make_pipeline(StandardScaler(), PartitionRegressor(rule))
    grid = {"partitionregressor__partition__leaves": [2, 4, 100]}
    search = GridSearchCV(pipeline, grid, cv=KFold(3), error_score="raise").fit(X, y)
    assert search.best_estimator_[-1].partition == pr.Tree(leaves=4, min_leaf=3)
    assert search.best_estimator_[-1].partition_.n_cells == 4
    assert rule.leaves is None


def test_a_rule_and_its_size_can_be_set_together():
    model = PartitionRegressor().set_params(partition__cells=7, partition=pr.EqualCount(), degree=1)
    assert clone(model).get_params()["partition__cells"] == 7
    assert "partition__cells" not in model.get_params(deep=False)
    assert model.set_params(**model.get_params()).partition == pr.EqualCount(7)


@pytest.mark.parametrize("rule", [None, pr.Tree()])
def test_an_unknown_option_of_the_rule_is_named(rule):
    with pytest.raises(ValueError, match="has no option 'cells'"):
        PartitionRegressor(rule).set_params(partition__cells=3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names_and_categories(data, frame):
    X, _ = data
    kind = np.where(X[:, 1] > 0.5, "a", "b")
    table, y = frame({"y": X[:, 0], "kind": kind}), (kind == "a") * 1.0
    model = PartitionRegressor(pr.Tree(leaves=2)).fit(table, y)
    assert set(model.results_.cells["rule"]) == {"kind = a", "kind = b"}
    np.testing.assert_allclose(model.predict(table), y)
    assert model.predict(frame({"y": [np.nan], "kind": ["a"]})) == pytest.approx(1)


def test_one_hot_cells_in_a_linear_model_match_the_regressor(data):
    X, y = data
    rule = pr.Voronoi(6)
    steps = PartitionTransformer(rule), OneHotEncoder(sparse_output=False), LinearRegression()
    found = make_pipeline(*steps).fit(X, y).predict(X)
    np.testing.assert_allclose(found, PartitionRegressor(rule).fit(X, y).predict(X))


def test_the_transformer_names_its_column(data):
    X, y = data
    frame = pd.DataFrame({"x": X[:, 0]}, index=np.arange(len(y)) + 5)
    transformer = PartitionTransformer(pr.EqualCount(5)).set_output(transform="pandas")
    expected = pd.qcut(frame["x"], 5, labels=False).to_frame("cell")
    pd.testing.assert_frame_equal(transformer.fit_transform(frame, y), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize("estimator", [PartitionRegressor, PartitionTransformer])
def test_swapped_columns_are_refused_by_name(frame, estimator):
    a, b = np.random.default_rng(0).random((2, 100))
    model = estimator().fit(frame({"a": a, "b": b}), a)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="feature names"):
        model.apply(frame({"b": b, "a": a}))


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=600), "age": rng.normal(size=600)})
    X["country"] = ["nz", "jp", *rng.choice(["fr", "de"], 598)]
    X["kind"] = rng.choice(["big", "small"], 600)
    return X, X["size"] + 3 * (X.country == "fr") + rng.normal(size=600)


@pytest.mark.filterwarnings("ignore:levels that the fit never saw")
@pytest.mark.parametrize(
    ("rule", "columns"),
    [
        (None, ["size", "country"]),
        (None, ["country"]),
        (None, ["country", "kind"]),
        (pr.Forest(20), ["size", "country"]),
    ],
)
def test_cross_validation_survives_levels_that_a_fold_lacks(shops, rule, columns):
    X, y = shops
    assert (cross_val_score(PartitionRegressor(rule), X[columns], y) > 0.3).all()


def test_the_transformer_takes_yes_and_no_and_gives_a_new_level_no_evidence(shops):
    X, answers = shops[0][["country"]], np.where(shops[1] > 1, "yes", "no")
    transformer = PartitionTransformer(output="woe").fit(X[2:], answers[2:])
    with pytest.warns(UserWarning, match="'nz'"):
        woe = transformer.transform(X)[:, 0]
    assert (woe[:2] == 0).all() and ((woe[2:] < 0) == (X.country[2:] == "fr")).all()


@pytest.mark.parametrize("columns", [["size"], ["size", "age"], ["country", "kind"]])
def test_an_estimator_that_allows_gaps_takes_them_though_its_fit_saw_none(shops, columns):
    X, y = shops[0][columns], shops[1]
    model = PartitionRegressor().fit(X, y)
    assert model.__sklearn_tags__().input_tags.allow_nan
    found = model.predict(X[:3].mask((X[:3] == X.iloc[0]) & (np.arange(3) == 0)[:, None]))
    assert found[0] == pytest.approx(y.mean())
    np.testing.assert_array_equal(found[1:], model.predict(X[1:3]))


def test_a_refit_leaves_nothing_of_the_last_fit(shops):
    X, y = shops
    model = PartitionRegressor(pr.Tree(3)).fit(X, y)
    assert model.partition_.n_cells == 3
    assert not hasattr(model.set_params(partition=pr.Forest(5)).fit(X, y), "partition_")
    boxes = model.set_params(partition=pr.Gessaman(2)).fit(X[["size", "age"]], y)
    assert not hasattr(boxes, "feature_importances_")


def test_a_trees_importances_are_scikit_learns(data):
    X, y = data
    ours = PartitionRegressor(pr.Tree(12, min_leaf=5)).fit(X, y)
    theirs = DecisionTreeRegressor(max_leaf_nodes=12, min_samples_leaf=5).fit(X, y)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_a_response_of_yes_and_no_is_scored(shops):
    X, events = shops[0][["size"]], shops[1] > 1
    model = PartitionRegressor().fit(X, answers := np.where(events, "yes", "no"))
    assert model.score(X, answers) == model.score(X, 1 * events) > 0
