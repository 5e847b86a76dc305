"""The grids, cells, losses and variations, against exact arithmetic and brute force."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partreg import StableSequence
from partreg.core.dyadic.grid import COARSEST, FINEST, WHOLE_LINE, parting_levels, right_edges
from partreg.core.dyadic.level_choice import distinct_levels, leave_one_out
from partreg.core.dyadic.table import cells_at
from partreg.core.dyadic.variation import compare

any_float = st.floats(-1e140, 1e140)
modest = st.one_of(st.floats(-40, 40, width=16), st.integers(-4, 4).map(lambda j: j / 2))
samples = st.lists(st.tuples(modest, st.integers(-9, 9)), min_size=2, max_size=30).map(
    lambda points: np.array(points, dtype=float).T
)


def exact_cell(x, level):
    return math.ceil(Fraction(x) * Fraction(2) ** level)


@given(any_float, st.one_of(st.integers(COARSEST, FINEST), st.integers(-60, 60)))
def test_edges_are_exact(x, level):
    edge = right_edges(np.array([x]), level)[0]
    assert Fraction(edge) == exact_cell(x, level) / Fraction(2) ** level


@given(st.lists(st.one_of(any_float, modest), min_size=2, max_size=8, unique=True))
def test_parting_level_is_the_first_to_part_two_values(values):
    values = np.unique([*values, np.nextafter(values[0], np.inf)]) + 0.0
    for a, b, level in zip(values, values[1:], parting_levels(values).tolist(), strict=False):
        assert exact_cell(a, level) != exact_cell(b, level)
        assert level == WHOLE_LINE or exact_cell(a, level - 1) == exact_cell(b, level - 1)


@given(samples, st.integers(-6, 10), st.integers(0, 8))
def test_levels_are_nested(sample, level, steps):
    x, y = sample
    rows = cells_at(level + steps, x, y).coarsened(level).rows
    groups = pd.Series(y).groupby(np.ceil(x * 2.0**level) / 2.0**level)
    count = groups.size()
    expected = [count.index, count, groups.mean(), groups.var(ddof=0) * count]
    np.testing.assert_allclose(rows, np.transpose(expected), atol=1e-10)


def refitted_loss(x, y, level):
    total = 0.0
    for i in range(len(x)):
        others = np.arange(len(x)) != i
        ancestors = (np.ceil(x * 2.0**k) == np.ceil(x[i] * 2.0**k) for k in range(level, -9, -1))
        peers = next((cell & others for cell in ancestors if (cell & others).any()), others)
        total += (y[i] - y[peers].mean()) ** 2
    return total / len(x)


@given(samples)
def test_loss_is_that_of_refitting_without_each_point(sample):
    x, y = sample
    cells = cells_at(FINEST, x, y)
    levels, counts = distinct_levels(cells)
    every_count = {len(np.unique(np.ceil(x * 2.0**level))) for level in range(-9, 26)}
    assert counts.tolist() == sorted(every_count) == [len(cells.coarsened(k)) for k in levels]
    expected = [refitted_loss(x, y, level) for level in levels]
    np.testing.assert_allclose(leave_one_out(cells, levels), expected, atol=1e-10)


@given(samples, st.integers(-6, 8))
def test_lemma_1_over_occupied_cells(sample, level):
    """Averaging at most triples the variation, and in fact never adds to it."""
    x, y = sample
    curve = pd.Series(y).groupby(x).first()
    averaged = compare(cells_at(level, x, curve[x].to_numpy()), 1.0).variation
    assert averaged <= np.abs(np.diff(curve)).sum() + 1e-10


@given(samples, st.integers(-3, 4), st.floats(0.01, 2), st.floats(0.01, 2))
def test_a_function_is_checked_on_every_window(sample, level, intercept, slope):
    cells = cells_at(level, *sample)  # Too few points for any tail to be thin.
    width, broken = 2.0**-level, []
    for i in range(math.ceil(width), 65, math.ceil(width)):
        inside = (cells.edges - width >= -i) & (cells.edges <= i)
        if np.abs(np.diff(cells.mean[inside])).sum() >= 4 * (intercept + slope * i) - 1e-12:
            broken.append(i)
    found = compare(cells, lambda i: intercept + slope * i)
    assert found.admissible == (not broken)
    assert not broken or found.window == broken[0]


def test_only_thin_tails_are_left_out_of_the_variation():
    x = np.arange(1, 1001) / 1000
    plain = StableSequence(1).update(x, x).diagnostics()
    assert plain.variation[7] == pytest.approx(0.9965 - 0.004)
    with_outliers = StableSequence(1).update([*x, -50, 70], [*x, 9, -9]).diagnostics()
    assert with_outliers.variation[2] == pytest.approx(0.75)
