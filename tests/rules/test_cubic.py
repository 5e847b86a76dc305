import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from partreg.core.data.variables import Variable
from partreg.rules.cubic import Cubic
from validation.training import cells_of, training_set

points = arrays(
    float,
    st.tuples(st.integers(1, 4), st.integers(1, 40)),
    elements=st.integers(-30, 30).map(lambda tenths: tenths / 10) | st.floats(-50, 50),
    fill=st.nothing(),
)
widths = st.sampled_from([0.1, 1 / 3, 1.0, np.pi])


@given(points, widths, st.sampled_from([None, 0, 0.7, -np.e, "optimal"]))
def test_each_point_is_in_the_box_of_its_cell_or_in_none(x, width, offset):
    grid = Cubic(width, offset).build(training_set(x, np.cos(7 * x[0])))
    counts = np.bincount(grid.assign(x.T), minlength=grid.n_cells)
    assert counts[:-1].min() > 0 == counts[-1]
    low, high = grid.boxes()
    new = np.hstack([x, x + 0.05, low[:, :-1], high[:, :-1], np.nextafter(low[:, :-1], -np.inf)])
    inside = (low[:, np.newaxis] <= new[..., np.newaxis]) & (
        new[..., np.newaxis] < high[:, np.newaxis]
    )
    inside = inside.all(axis=0)
    expected = np.where(inside.any(axis=1), inside.argmax(axis=1), grid.n_cells - 1)
    assert (grid.assign(new.T) == expected).all()


@given(points, widths, st.sampled_from([None, "optimal"]))
def test_row_order_and_the_units_of_y_and_weights_change_nothing(x, width, offset):
    rng = np.random.default_rng(0)
    order, y, weights = rng.permutation(x.shape[1]), *rng.integers(1, 5, (2, x.shape[1]))
    shuffled = training_set(x[:, order], 5 - 1e3 * y[order], weights[order] * 1e-6)
    rule = Cubic(width, offset)
    assert rule.build(training_set(x, y, weights)) == rule.build(shuffled)


def test_decimal_values_on_an_edge_go_right():
    x = np.arange(-500, 500) / 10
    assert (cells_of(Cubic(0.1, 0), x[::-1]) == np.arange(1000)[::-1]).all()
    assert (cells_of(Cubic(0.1), x) == np.arange(1000)).all()


@pytest.mark.parametrize("rule", [Cubic(), Cubic(0.37), Cubic(0.37, "optimal")], ids=str)
def test_cells_move_with_the_data(rule):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2048, (2, 500)) / 1024
    y = np.sin(3 * x[0]) + x[1] + rng.normal(size=500) / 4
    assert (cells_of(rule, x, y) == cells_of(rule, x + 1e9, y + 1e9)).all()


def test_only_occupied_cubes_are_stored():
    x = np.random.default_rng(0).random((9, 100))
    grid = Cubic(0.1, 0).build(training_set(x))
    assert grid.cubes.shape == (9, 100)
    assert grid.lattice() is None
    assert grid.assign([[0.5] * 9, [1e300] * 9, [np.nan] * 9]).tolist() == [100, 100, -1]


def test_many_cubes_across_chunks_are_numbered_in_lexical_order():
    x = np.random.default_rng(0).normal(size=(2, 150_000))
    index = np.floor(x * 64)
    expected = np.unique(index[0] * 10_000 + index[1], return_inverse=True)[1]
    assert (cells_of(Cubic(1 / 64, 0), x) == expected).all()


def test_rules_lattice_and_further_cubes():
    training = training_set([[0.5, 3.5], [-1, 2]])
    grid = Cubic((1, 2), 0).build(training)
    assert grid.describe(training.variables) == [
        "0 <= x1 < 1 & -2 <= x2 < 0",
        "3 <= x1 < 4 & 2 <= x2 < 4",
        "elsewhere",
    ]
    lattice = grid.lattice()
    assert [edges.tolist() for edges in lattice.edges] == [[1, 2, 3], [0, 2]]
    assert lattice.position.tolist() == [[0, 3, -1], [0, 2, -1]]
    wider = grid.covering(np.array([[1.5, 0.1], [0, -2]]))
    assert wider.cubes.tolist() == [[0, 1, 3], [-1, 0, 1]]
    assert wider.without_empty(np.array([True, False, True, False])) == grid
    assert pickle.loads(pickle.dumps(grid)) == grid


@pytest.mark.parametrize("offset", [None, "optimal"])
def test_constant_predictors_give_one_cube(offset):
    assert not cells_of(Cubic(offset=offset), np.full((2, 30), 7.3), np.arange(30)).any()


def test_the_automatic_width_resists_an_outlier():
    rng = np.random.default_rng(0)
    x = np.append(rng.random(2000), 1e7)
    y = np.sin(6 * x) + rng.normal(size=2001)
    assert 0.03 < Cubic().build(training_set(x, y)).width[0] < 0.12


@pytest.mark.parametrize(
    "width", [pd.Timedelta("6h"), datetime.timedelta(hours=6), np.timedelta64(6, "h"), 0.25]
)
@pytest.mark.parametrize(
    "offset", ["2024-01-01", datetime.date(2024, 1, 1), pd.Timestamp("2024-01-01 05:00Z")]
)
def test_dates_take_durations_and_dates(width, offset):
    variable = Variable("t", "date", zone="America/New_York")
    x = variable.encode(pd.date_range("2024-01-01", periods=48, freq="h", tz=variable.zone))
    grid = Cubic(width, offset).build(training_set(x, variables=(variable,)))
    assert (grid.assign(x) == np.arange(48) // 6).all()
    assert grid.describe([variable])[0] == "2024-01-01 00:00 EST <= t < 2024-01-01 06:00 EST"


@pytest.mark.parametrize("unit", ["h", "min", "s"])
def test_times_on_an_edge_go_right(unit):
    variable = Variable("t", "date")
    x = variable.encode(pd.date_range("2024-03-01 07:00", periods=5000, freq=unit))
    cells = cells_of(Cubic(pd.Timedelta(5, unit)), x, variables=(variable,))
    assert (cells == np.arange(5000) // 5).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 0}, "width must be positive"),
        ({"width": (1, np.nan)}, "width must be positive"),
        ({"width": datetime.timedelta(0)}, "width must be positive"),
        ({"width": "wide"}, "width must be a number"),
        ({"width": (1, 2, 3)}, "width has 3 values"),
        ({"width": 1e-300}, "finer than the precision of 'x1'"),
        ({"width": datetime.timedelta(1)}, "width for 'x1' must be a number"),
        ({"offset": "best"}, 'offset must be "optimal"'),
        ({"offset": np.inf}, 'offset must be "optimal"'),
        ({"offset": "2024-01-01"}, "offset for 'x1' must be a number"),
        ({"honest": "no"}, "honest must be True or False"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Cubic(**options).build(training_set(np.eye(2, 5)))


def test_too_many_cubes_are_refused():
    with pytest.raises(ValueError, match="needs 1,000,001 cells"):
        Cubic(1).build(training_set(np.arange(1_000_001)))


def test_only_the_optimal_offset_follows_y():
    assert [Cubic(1, offset).follows_y for offset in (None, [0, 1], "optimal")] == [0, 0, 1]
