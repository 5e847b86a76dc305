import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partreg as pr
from partreg.rules.dyadic import Dyadic
from partreg.sequences.sequence import StableSequence
from validation.training import cells_of, training_set


def wave(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return pd.DataFrame({"x": x, "y": np.sin(6 * x) + rng.normal(size=n)})


def fit(data, rule=None, **options):
    return pr.fit("y ~ x", data, partition=rule or Dyadic(), **options)


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1), st.integers(-25, 200))
def test_rows_share_a_cell_only_when_they_share_an_interval(x, level):
    cell = cells_of(Dyadic(level), x)
    expected = np.ceil(np.array(x) * 2.0**level)
    np.testing.assert_array_equal(*(np.unique(c, return_inverse=True)[1] for c in (cell, expected)))


def test_a_run_of_empty_intervals_is_one_cell():
    partition = Dyadic(1).build(training_set([0.1, 0.5, 0.6, 1e9]))
    assert partition.edges.tolist() == [0.5, 1, 1e9 - 0.5]


@pytest.mark.parametrize("variation", [0.5, 5.0, lambda i: 2.0 * i])
def test_the_fit_is_the_sequences_estimate(variation):
    data = wave(3000)
    data["x"] = np.where(data.x < 0.9, data.x, data.x + 3)
    sequence = StableSequence(variation).update(data.x, data.y)
    results = fit(data, Dyadic(variation=variation))
    np.testing.assert_allclose(results.cells[["n", "estimate"]], sequence.cells[["n", "estimate"]])
    new = np.append(np.linspace(-1, 2, 300), np.linspace(3, 5, 200))  # Not the empty middle.
    np.testing.assert_allclose(results.predict({"x": new}), sequence.predict(new))


def test_the_summary_says_when_the_bound_limits_the_fit():
    data = wave(3000)
    assert "bound, not the data" in str(fit(data, Dyadic(variation=0.5)).summary())
    assert "bound, not the data" not in str(fit(data, Dyadic(variation=5)).summary())


def test_the_weighted_loss_is_that_of_refitting_without_each_row():
    x, y = wave(60).to_numpy().T
    weights = np.random.default_rng(1).lognormal(size=60)
    training = training_set(x, y, weights)
    choice = Dyadic().choose(training)
    for level in range(3):
        cell = np.ceil(x * 2**level)
        others = (cell[:, None] == cell) * (1 - np.eye(60)) * weights
        expected = np.average((y - others @ y / others.sum(axis=1)) ** 2, weights=weights)
        assert choice.size_curve[2**level] == pytest.approx(expected)


def test_nearly_equal_weights_give_the_unweighted_losses():
    x, y = wave(500).to_numpy().T
    plain, weighted = (Dyadic().choose(training_set(x**4, y, w)) for w in (None, 1 + 1e-9 * x))
    assert plain.partition == weighted.partition
    for cells, loss in weighted.size_curve.items():
        assert loss == pytest.approx(plain.size_curve[cells])


@pytest.mark.parametrize("weighted", [False, True])
def test_order_offsets_and_units_leave_the_cells_alone(weighted):
    x, y = wave(2000).to_numpy().T
    weights = 1 + np.arange(2000) % 7 if weighted else None
    expected = cells_of(Dyadic(), x, y, weights)
    reordered = cells_of(Dyadic(), x[::-1], y[::-1], weights[::-1] if weighted else None)
    np.testing.assert_array_equal(reordered[::-1], expected)
    for moved in [(x + 1e9, y), (x * 2.0**40, y), (x, y + 1e9), (x, y * 1e-9)]:
        np.testing.assert_array_equal(cells_of(Dyadic(), *moved, weights), expected)


def test_the_level_allows_for_the_degree_controls_and_clusters():
    data = wave(20_000)
    plain = len(fit(data).cells)
    assert len(fit(data, degree=2).cells) <= plain / 4
    copies = pd.concat([data.iloc[:500]] * 40).assign(g=np.tile(np.arange(500), 40))
    assert len(fit(copies, cluster="g").cells) == len(fit(data.iloc[:500]).cells)
    data["w"] = 100 * np.random.default_rng(1).normal(size=len(data))
    assert len(fit(data.assign(y=data.y + data.w), controls="w").cells) == plain


def test_without_a_bound_cells_keep_several_rows():
    x = wave(1000).x
    assert 50 < len(np.unique(cells_of(Dyadic(), x, x))) <= 1000**0.9 / 2


def test_a_constant_predictor_has_one_cell():
    assert fit(wave(50).assign(x=3.0)).cells.n.tolist() == [50]


def test_dates_count_in_days():
    days = pd.date_range("1970-01-01 12:00", periods=12, tz="UTC")
    cells = fit({"x": days, "y": np.arange(12.0)}, Dyadic(level=-2)).cells
    assert cells.estimate.tolist() == [1.5, 5.5, 9.5]
    assert cells.rule.iloc[1] == "1970-01-05 UTC < x <= 1970-01-09 UTC"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Dyadic(1.5), "level"),
        (lambda: Dyadic(5000), "level"),
        (lambda: Dyadic(variation=-1), "variation"),
        (lambda: Dyadic(3, 4.0), "one of the two"),
        (lambda: cells_of(Dyadic(), np.ones((2, 5))), "one predictor"),
        (lambda: cells_of(Dyadic(1), np.arange(600_000)), "level=1 needs 1,199,999 cells"),
    ],
)
def test_errors_name_the_cause(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
