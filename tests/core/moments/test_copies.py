"""Rows that are copies do not test each other, and independent rows that tie still do."""

import io

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr
from partreg.sklearn import PartitionRegressor


def draw(seed, n=1500, signal=1):
    data = pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 4)), columns=[*"abce"])
    return data.assign(y=signal * np.sin(data.a) + data.e, id=np.arange(n), k=3)


def tripled(data):
    return data.loc[data.index.repeat(3)].reset_index(drop=True)


def explained(results, test):
    return 1 - np.mean((test.y - results.predict(test)) ** 2) / test.y.var()


def speaks_of_copies(results):
    return "look like copies" in " ".join(results.summary().notes)


ONCE, TEST = draw(0), draw(1, 4000)
AUTOMATIC = [
    *(("y ~ a", rule) for rule in (pr.EqualCount(), pr.KSpacing(), pr.Dyadic())),
    *(("y ~ a + b", rule) for rule in (pr.Gessaman(), pr.Cubic(), pr.Voronoi())),
    ("y ~ a + b + c", pr.Tree(honest=False)),
    ("y ~ a", pr.OptimalTree(honest=False)),
]


@pytest.mark.parametrize(("formula", "rule"), AUTOMATIC, ids=str)
def test_an_automatic_size_is_that_of_the_rows_given_once(formula, rule):
    expected = pr.fit(formula, ONCE, partition=rule).predict(TEST)
    lazy = dask.dataframe.from_pandas(tripled(ONCE), npartitions=4)
    for data, options in (tripled(ONCE), {}), (ONCE, {"freq_weights": "k"}), (lazy, {}):
        assert_allclose(pr.fit(formula, data, partition=rule, **options).predict(TEST), expected)


@pytest.mark.parametrize("columns", [["a"], ["a", "b", "c"]])
def test_sample_weights_that_repeat_rows_do_not_overfit(columns):
    once, thrice = (
        PartitionRegressor().fit(ONCE[columns], ONCE.y, sample_weight=w) for w in (None, ONCE.k)
    )
    assert_allclose(thrice.predict(TEST[columns]), once.predict(TEST[columns]))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda data: pd.concat([data, data[:300], data[:300]]), {}),
        (lambda data: tripled(data).round({"a": 2}), {}),
        (lambda data: tripled(data).assign(c=np.arange(4500) % 7), {"controls": "c"}),
        (lambda data: data.assign(k=1 + data.id % 9), {"freq_weights": "k"}),
    ],
    ids=["a fifth repeated", "rounded x", "a joined control", "uneven counts"],
)
def test_other_kinds_of_copies_do_not_overfit(change, options):
    results, once = pr.fit("y ~ a", change(ONCE), **options), pr.fit("y ~ a", ONCE)
    assert len(results.cells) < 2 * len(once.cells)
    assert explained(results, TEST) > explained(once, TEST) - 0.03


def test_copies_of_rare_events_do_not_overfit():
    events = ONCE.assign(y=ONCE.e > 1.6)
    once, thrice = (pr.fit("y ~ a + b + c", d, family="logit") for d in (events, tripled(events)))
    assert len(thrice.cells) <= len(once.cells) + 2 and speaks_of_copies(thrice)


@pytest.mark.parametrize("cluster", [None, "id", "across"])
def test_an_honest_split_keeps_copies_together(cluster):
    data = tripled(draw(2, signal=0)).assign(across=np.arange(4500) % 20)
    results = pr.fit("y ~ a + b + c", data, partition=pr.Tree(40), cluster=cluster)
    # Leaves that had seen their own rows would spread far more than chance does.
    cells = results.cells
    assert (cells.n % 3 == 0).all()
    assert np.mean(cells.estimate**2 * cells.n / 3) < 1.8


def test_an_honest_split_of_copies_is_the_same_however_they_are_given():
    rule, data = pr.Tree(6), tripled(ONCE)
    expected = pr.fit("y ~ a + b", data, partition=rule).cells.n
    lazy = dask.dataframe.from_pandas(data.sample(frac=1, random_state=0), 3, sort=False)
    for rows, options in (ONCE, {"freq_weights": "k"}), (lazy, {}):
        assert_array_equal(pr.fit("y ~ a + b", rows, partition=rule, **options).cells.n, expected)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (tripled, {}),
        (lambda data: data, {"freq_weights": "k"}),
        (lambda data: data.assign(k=25), {"freq_weights": "k"}),
        (lambda data: pd.concat([data, data[:200], data[:200]]), {}),
        (lambda data: tripled(data).assign(g=np.arange(3000) % 3), {"cluster": "g"}),
    ],
    ids=["tripled", "counted", "25 copies", "a fifth repeated", "across clusters"],
)
def test_a_forest_finds_nothing_in_repeated_noise(change, options):
    data, test = change(draw(3, 1000, signal=0)), draw(4, 2000, signal=0)
    results = pr.fit("y ~ a + b + c", data, partition=pr.Forest(60), **options)
    lower, upper = results.get_prediction(test).conf_int(obs=True).T
    assert abs(results.rsquared) < 0.06 and explained(results, test) > -0.06
    assert 0.92 < test.y.between(lower, upper).mean() < 0.98
    assert speaks_of_copies(results)


@pytest.mark.parametrize("values", [20, 300, 3000])
@pytest.mark.parametrize("kind", ["even", "rare", "rare in places", "counts", "zeros", "rounded"])
def test_independent_rows_that_tie_are_no_copies(values, kind):
    rng = np.random.default_rng(values)
    x, u = rng.integers(0, values, 6000) / values, rng.random(6000)
    y = {
        "even": u < 0.3 + 0.4 * x,
        "rare": u < 0.004,
        "rare in places": u < 0.3 * (x > 0.93),
        "counts": rng.poisson(20 * x),
        "zeros": (u < 0.1) * rng.lognormal(size=6000),
        "rounded": np.round(x + u, 1),
    }[kind]
    table = pd.DataFrame({"x": x, "y": y}).value_counts().reset_index()
    assert not speaks_of_copies(pr.fit("y ~ x", {"x": x, "y": y}))
    assert not speaks_of_copies(pr.fit("y ~ x", table, freq_weights="count"))


def test_errors_count_copies_as_independent_and_the_summary_suggests_clusters():
    data, rule = tripled(ONCE), pr.EqualCount(4)
    results = pr.fit("y ~ a", data, partition=rule)
    assert_allclose(results.bse, data.groupby(results.apply()).y.sem())
    results.save(file := io.BytesIO())
    assert "cluster=" in " ".join(pr.load(io.BytesIO(file.getvalue())).summary().notes)
    assert not speaks_of_copies(pr.fit("y ~ a", data, partition=rule, cluster="id"))


def test_the_bands_curve_does_not_chase_copies():
    errors = [
        np.abs(band.estimate - np.sin(band.a)).mean()
        for band in (pr.fit("y ~ a", data).conf_band() for data in (ONCE, tripled(tripled(ONCE))))
    ]
    assert errors[1] < 2 * errors[0]


def test_a_table_of_few_values_that_is_repeated_whole_shows_its_copies():
    data = draw(5, 600, signal=0)[[*"abcy"]].round()
    once, thrice = (pr.fit("y ~ .", d, partition=pr.Forest(60)) for d in (data, tripled(data)))
    assert speaks_of_copies(thrice) and not speaks_of_copies(once)
    assert thrice.rsquared < 0.03


@pytest.mark.parametrize("rule", [pr.Tree(), pr.Tree(honest=False), pr.Forest(60)], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_heap_among_copies_is_not_held_out_whole(rule, seed):
    is_zero = ONCE.id % 3 == 0
    data = ONCE.assign(a=ONCE.a.mask(is_zero, 0), y=ONCE.e + 3 * is_zero)
    results = pr.fit("y ~ a", tripled(data), partition=rule, seed=seed)
    assert results.predict([0])[0] == pytest.approx(3, abs=0.25)
    assert results.rsquared == pytest.approx(2 / 3, abs=0.06)


@pytest.mark.parametrize("repeated", [True, False], ids=["events", "non-events"])
def test_whole_number_class_weights_are_copies(repeated):
    data = draw(6, signal=0).eval("y = e > 1")
    weights = np.where(data.y == repeated, 6, 1)
    model = PartitionRegressor(pr.Forest(60)).fit(data[[*"abc"]], data.y, sample_weight=weights)
    expected = np.average(data.y, weights=weights)
    assert model.results_.rsquared < 0.03
    assert model.predict(TEST[[*"abc"]]).mean() == pytest.approx(expected, abs=0.03)
    tree = PartitionRegressor(pr.Tree()).fit(data[[*"abc"]], data.y, sample_weight=weights)
    assert tree.partition_.n_cells < 5


@pytest.mark.parametrize("rows", [None, 10], ids=["uneven", "balanced"])
def test_a_code_that_nearly_gives_y_is_no_copy(rows):
    rng = np.random.default_rng(7)
    shop = rng.integers(0, 100, 1000) if rows is None else np.arange(100).repeat(rows)
    chance = np.where(shop % 3, 0.005, 0.995)
    data = pd.DataFrame({"shop": pd.Categorical(shop), "y": 1.0 * (rng.random(1000) < chance)})
    for rule in (pr.Tree(), pr.Forest(40)):
        results = pr.fit("y ~ shop", data, partition=rule)
        assert np.mean((results.predict(data) - chance) ** 2) < 0.01


def test_a_list_of_fees_by_number_is_learnt():
    rng = np.random.default_rng(8)
    code, fees = rng.integers(0, 200, 20_000), rng.uniform(5, 50, 200)
    results = pr.fit("y ~ code", {"code": code, "y": fees[code]})
    assert_allclose(results.predict(np.arange(200)), fees)


def test_rare_events_in_a_repeated_table_do_not_predict_themselves():
    data = tripled(draw(9, n=20_000).eval("y = id < 60"))
    assert pr.fit("y ~ a + b + c", data, partition=pr.Forest(20)).rsquared < 0.02
