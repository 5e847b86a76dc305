import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partreg.rules.k_spacing import KSpacing
from partreg.rules.k_threshold import KThreshold
from validation.training import cells_of, training_set

values = st.lists(st.integers(0, 9) | st.floats(-5, 5), min_size=1, max_size=60)


def wave(n=2000):
    rng = np.random.default_rng(0)
    x = rng.random(n)
    return x, np.sin(6 * x) + rng.normal(size=n)


def test_an_interval_closes_when_its_sum_reaches_k():
    y = [1, 2, 2, 7, 1, 1, 4, 2]
    assert cells_of(KThreshold(5, abs), range(8), y).tolist() == [0, 0, 0, 1, 2, 2, 2, 3]
    tied = [0, 1, 1, 1, 2, 3, 3, 4]
    assert cells_of(KThreshold(3, abs), tied, y).tolist() == [0, 0, 0, 0, 1, 1, 1, 2]


@given(values, st.none() | st.integers(1, 12), st.sampled_from([None, np.ones_like, lambda y: 1]))
def test_a_weight_of_one_is_k_spacing(x, k, one):
    training = training_set(np.round(x, 9), np.cos(x))
    assert KThreshold(k, one).build(training) == KSpacing(k).build(training)


@given(values, st.integers(1, 12))
def test_row_order_and_units_change_nothing(x, k):
    rng = np.random.default_rng(0)
    order, y, weights = rng.permutation(len(x)), *rng.integers(1, 5, (2, len(x)))
    shuffled = training_set(np.array(x)[order], y[order] / 10, weights[order] * 1e-6)
    expected = KThreshold(k, abs).build(training_set(x, y, weights))
    assert KThreshold(k / 10, abs).build(shuffled) == expected


def test_the_automatic_threshold_follows_the_scale_of_the_weight():
    training = training_set(*wave())
    small, large = (KThreshold(weight=lambda y, s=s: s * np.exp(y / 2)) for s in (1e-6, 1e6))
    assert small.build(training) == large.build(training)
    assert abs(small.build(training).n_cells - KSpacing().build(training).n_cells) <= 1


def test_the_weight_may_take_one_number_at_a_time_or_change_its_argument():
    x, y = wave(300)
    training = training_set(x, y)
    for awkward, plain in [
        (math.cosh, np.cosh),
        (lambda y: 3 if y > 0 else 1, lambda y: 1 + 2 * (y > 0)),
        (lambda y: np.exp(y, out=y), np.exp),
    ]:
        assert KThreshold(20, awkward).build(training) == KThreshold(20, plain).build(training)
    np.testing.assert_array_equal(training.y, y)


@pytest.mark.parametrize(
    ("options", "d", "message"),
    [
        ({"k": 0}, 1, "k must be positive"),
        ({"k": "5"}, 1, "k must be a number"),
        ({"weight": [1, 2]}, 1, "weight must be a function of y"),
        ({"weight": lambda y: y - 1}, 1, r"gives -1 at y = 0 \(2 of 5 rows fail\)"),
        ({}, 2, "takes one predictor.*Gessaman"),
    ],
)
def test_bad_input_is_named(options, d, message):
    with pytest.raises((TypeError, ValueError), match=message):
        KThreshold(**options).build(training_set(np.eye(d, 5), range(5)))
