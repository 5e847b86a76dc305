import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from partreg.core.cuts.equal_mass import equal_mass_cuts
from partreg.core.data.variables import Variable
from partreg.core.moments.atoms import atoms_of
from partreg.core.partitions.intervals import IntervalPartition
from partreg.rules.gessaman import Gessaman
from validation.training import cells_of, training_set

points = arrays(
    float,
    st.tuples(st.integers(1, 4), st.integers(1, 60)),
    elements=st.integers(0, 4) | st.floats(-5, 5),
    fill=st.nothing(),
)


@pytest.mark.parametrize("cells", [(4, 4), (3, 5, 2), (1, 6), (7, 1, 2)])
def test_boxes_hold_equal_counts(cells):
    boxes = math.prod(cells)
    x = np.random.default_rng(0).lognormal(size=(len(cells), 5000 * boxes // 2))
    assert np.bincount(cells_of(Gessaman(cells), x)).tolist() == [2500] * boxes


@given(points, st.integers(1, 5))
def test_each_point_is_in_the_one_box_of_its_cell(x, cells):
    partition = Gessaman(cells).build(training_set(np.vstack([x, x[0] ** 2])))
    new = np.vstack([x, x[0] ** 2])
    assert np.bincount(partition.assign(new.T), minlength=partition.n_cells).min() > 0
    new = np.hstack([new, new[:, ::-1] * 3, new + 0.5])[:, :, np.newaxis]
    low, high = (corner[:, np.newaxis] for corner in partition.boxes())
    inside = ((low < new) & (new <= high)).all(axis=0)
    assert (inside.sum(axis=1) == 1).all()
    assert (inside.argmax(axis=1) == partition.assign(new[:, :, 0].T)).all()


@given(points, st.integers(1, 5), st.booleans())
def test_row_order_and_the_scale_of_weights_change_nothing(x, cells, weighted):
    rng = np.random.default_rng(0)
    order, y, weights = rng.permutation(x.shape[1]), *rng.integers(1, 5, (2, x.shape[1]))
    rule = Gessaman(cells, weight=np.sqrt if weighted else None)
    shuffled = training_set(x[:, order], y[order], weights[order] * 1e-6)
    assert rule.build(training_set(x, y, weights)) == rule.build(shuffled)


def test_a_weight_function_equalises_its_sums():
    rng = np.random.default_rng(1)
    x = rng.random((2, 20_000))
    y = 3 * x[0] + 2 * x[1] + rng.random(20_000)
    sums = np.bincount(cells_of(Gessaman(4, weight=np.square), x, y), y**2)
    assert len(sums) == 16
    assert np.ptp(sums) < 3 * (y**2).max()


def test_a_constant_weight_function_gives_the_plain_rule():
    x, y = np.split(np.random.default_rng(2).random((3, 1003)), [2])
    training = training_set(x, y[0])
    assert Gessaman(5, weight=lambda y: 0.3).build(training) == Gessaman(5).build(training)


def test_ties_mass_points_and_constant_predictors():
    tied = [0, 0, 0, 1, 1, 2, 2, 3, 3, 4]
    assert np.bincount(cells_of(Gessaman(5), [np.ones(10), tied])).tolist() == [3, 2, 2, 2, 1]
    two = np.repeat([0, 1], [100, 101])
    assert np.bincount(cells_of(Gessaman(2), [two, two])).tolist() == [100, 101]
    assert Gessaman().build(training_set(np.ones((2, 50)), np.arange(50))).n_cells == 1


def test_many_predictors_give_no_more_cells_than_rows():
    x = np.random.default_rng(3).random((9, 100))
    assert Gessaman(10).build(training_set(x)).n_cells == 100


@given(points, st.integers(1, 12))
def test_one_predictor_gives_equal_count_intervals(x, cells):
    expected = IntervalPartition(equal_mass_cuts(atoms_of(x[0]), cells)[1])
    assert Gessaman(cells).build(training_set(x[0])) == expected


@pytest.mark.parametrize("cells", [1, 8, 31])
@pytest.mark.parametrize(
    "shape",
    [
        np.sort,
        np.ones_like,
        np.round,
        lambda x: x.round(2),
        lambda x: x**9,
        lambda x: x.clip(-2, 1.8),
    ],
)
def test_a_large_sample_has_the_same_cuts_as_a_full_sort(shape, cells):
    x = shape(np.random.default_rng(4).normal(size=300_000))
    expected = IntervalPartition(equal_mass_cuts(atoms_of(x), cells)[1])
    assert Gessaman(cells).build(training_set(x)) == expected


def test_rules_of_cells_are_readable():
    training = training_set([[1, 1, 3, 3], [1, 3, 5, 7]])
    assert Gessaman(2).build(training).describe(training.variables) == [
        "x1 <= 2 & x2 <= 2",
        "x1 <= 2 & x2 > 2",
        "x1 > 2 & x2 <= 6",
        "x1 > 2 & x2 > 6",
    ]


def test_the_rule_is_a_value():
    assert {Gessaman([2, 3]), Gessaman(np.array([2, 3]))} == {Gessaman((2, 3))}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cells": 0}, "cells must be at least 1"),
        ({"cells": (2, 2.5)}, "cells must be a whole number"),
        ({"cells": 10**9}, "beyond the limit"),
        ({"cells": (2, 2, 2)}, "cells has 3 values.*x1.*x2"),
        ({"weight": "w"}, "weight must be a function of y"),
        ({"weight": abs}, "gives 0 at y = 0"),
        ({"weight": lambda y: y + np.inf}, "positive and finite"),
        ({"weight": lambda y: 1e308}, "overflows"),
        ({"weight": lambda y: y[:2]}, "one number for each"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Gessaman(**options).build(training_set(np.eye(2, 5), np.arange(5)))


def test_a_categorical_predictor_is_refused():
    variables = (Variable("x"), Variable("g", "category", ("a", "b")))
    with pytest.raises(ValueError, match="'g' is categorical. Use Tree"):
        Gessaman(2).build(training_set(np.eye(2), variables=variables))
