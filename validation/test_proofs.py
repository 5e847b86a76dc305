"""The algebra behind the estimators, proved by running the product's functions on symbols.

Each claim takes ``twin``, which turns it into a near miss that z3 must refute.
"""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from partreg.core.cuts.equal_mass import ceiling_rank
from partreg.core.moments import cells
from partreg.core.moments.distributions import quantile_rank
from partreg.core.solvers.clipping import clip_limits
from partreg.fitting import prediction
from partreg.theory.counting import cells_across
from partreg.trees.search import frontier
from validation.symbolic import counterexample

CLAIMS = []


def claim(function):
    CLAIMS.append(function)
    return function


def _array(*values):
    return np.array(values, dtype=object)


def _moments(weight, total, raw_squares):
    """One cell, from its sums of w, w y and w y^2. Those of any two sets of rows simply add."""
    mean, ends = total / weight, np.zeros((1, 1))
    squares = _array([raw_squares - total * mean])
    return cells.CellMoments(np.ones(1), _array(weight), _array([mean]), squares, ends, ends)


@claim
def merging_equals_pooling(path, twin):
    a, b = path.reals("wa sa qa"), path.reals("wb sb qb")
    path.assume(a[0] > 0, b[0] > 0)
    merged = _moments(*a).merge(_moments(*b))
    pooled = _moments(*(_array(*a) + _array(*b)))
    squares = (_moments(*a).squares + _moments(*b).squares) if twin else pooled.squares
    return (
        (merged.weight[0] == pooled.weight[0])
        & (merged.mean[0, 0] == pooled.mean[0, 0])
        & (merged.squares[0, 0] == squares[0, 0])
    )


@claim
def the_mean_has_the_least_squared_error(path, twin):
    # Pooling with rows that all equal c, and outweigh the cell, gives its error about c.
    weight, total, raw_squares, c = path.reals("w s q c")
    path.assume(weight > 0)
    cell = _moments(weight, total, raw_squares)
    _, about_c = cells.pool(weight, cell.mean[0, 0], cell.squares[0, 0], c, 0, 1)
    least = cell.squares[0, 0] < about_c if twin else cell.squares[0, 0] <= about_c
    return least & (about_c == raw_squares - 2 * c * total + c * c * weight)


def _clipping(path, twin, truncate):
    low, high, y, fitted = path.reals("low high y fitted")
    path.assume(low <= high, low <= y)
    if not twin:
        path.assume(y <= high)
    if isinstance(truncate, float):
        path.assume(-truncate <= low, high <= truncate)
    basis = SimpleNamespace(terms=2, is_spline=False, cells=1)
    moments = SimpleNamespace(count=np.ones(1), low=_array([low]), high=_array([high]))
    design = SimpleNamespace(basis=basis, n_terms=1, moments=moments, is_adjusted=False)
    fit = SimpleNamespace(design=design, loss=SimpleNamespace(has_link=False))
    limits = clip_limits(fit, np.empty(0), truncate)
    (clipped,) = prediction._clipped(limits, _array(fitted), np.array([0]))
    return (y - clipped) * (y - clipped) <= (y - fitted) * (y - fitted)


@claim
def clipping_to_the_range_never_raises_squared_error(path, twin):
    return _clipping(path, twin, "range")


@claim
def clipping_by_equation_23_never_raises_squared_error(path, twin):
    return _clipping(path, twin, "cell")


@claim
def clipping_by_equation_22_never_raises_squared_error(path, twin):
    return _clipping(path, twin, 3.0)


@claim
def adding_rows_never_lowers_the_sum_of_squares(path, twin):
    weight, mean_a, mean_b, squares_a, squares_b, share = path.reals("w ma mb qa qb share")
    path.assume(weight >= 0, share >= 0, squares_a >= 0, squares_b >= 0)
    _, squares = cells.pool(weight, mean_a, squares_a, mean_b, squares_b, share)
    return squares <= squares_a + squares_b if twin else squares >= squares_a + squares_b


@claim
def the_pruning_bound_holds_for_both_halves_of_a_range(path, twin):
    """Cuts 0, 2 and 4 are solved, and the floors of the ranges between cover cuts 1 and 3."""
    left, right = path.reals("l0 l1 l2 l3 l4"), path.reals("r0 r1 r2 r3 r4")
    old_left, old_right, new_left, new_right = path.reals("a b c d")
    path.assume(old_left <= left[0], old_right <= right[4])
    path.assume(new_left <= left[2], new_right <= right[2])
    for cut in range(4):
        # This is the previous claim, summed over leaves. A minimum leaf size would break it.
        path.assume(left[cut] <= left[cut + 1])
        if not twin:
            path.assume(right[cut] >= right[cut + 1])
    order, x = np.arange(4)[np.newaxis], np.arange(4.0)[np.newaxis]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frontier, "_push", frontier._push.py_func)
        table = frontier.open_ranges.py_func(order, x, 2, 1)[0].astype(object)
        entry = table[0].copy()
        entry[frontier._LEFT_FLOOR], entry[frontier._RIGHT_FLOOR] = old_left, old_right
        table, size = frontier.put_halves.py_func(table, 0, entry, new_left, new_right, order, x)
    assert table[:size, frontier.CUT].tolist() == [1, 3]
    floors = table[:, frontier.FLOOR]
    return (floors[0] <= left[1] + right[1]) & (floors[1] <= left[3] + right[3])


@claim
def no_shift_meets_more_cubes_than_the_count(path, twin):
    start, length, width = path.reals("start length width")
    path.assume(length >= 0, width > 0)
    met = (start + length) // width - start // width + 1
    return met <= cells_across(length, width) - twin


@claim
def the_cube_count_is_within_the_papers(path, twin):
    radius, width = path.reals("radius width")
    path.assume(radius > 0, width > 0, width <= (0.6 if twin else 0.5))
    return cells_across(2 * radius, width) * width <= 2 * radius + 1


@claim
def equal_counts_end_at_the_ceiling_rank(path, twin):
    j, rows, k = path.integers("j rows k")
    path.assume(k >= 1)
    rank = ceiling_rank(j, rows, k)
    reaches = rank * k > j * rows if twin else rank * k >= j * rows
    return reaches & ((rank - 1) * k < j * rows)


@claim
def the_quantile_index_survives_rounding(path, twin):
    """For a level with six decimals or fewer, and three roundings, the rank is ceil(q rows)."""
    millionths, rank = path.integers("millionths rank")
    (rounded,) = path.reals("rounded")
    exact, error = millionths / 10**6, Fraction(1 + Fraction(1, 2**53)) ** 3 - 1
    path.assume(exact > 0, exact <= (10**10 if twin else 5 * 10**8))
    path.assume(rounded >= exact * (1 - error), rounded <= exact * (1 + error))
    path.assume(rank - 1 < exact, exact <= rank)
    return quantile_rank(_array(rounded), 1)[0] == rank


@claim
def the_median_is_the_papers_order_statistic(path, twin):
    (rows,) = path.integers("rows")
    path.assume(rows >= 1, rows <= 10**14)
    return quantile_rank(0.5, _array(rows))[0] == (rows + 1 + twin) // 2


@pytest.mark.parametrize("statement", CLAIMS)
def test_it_holds_for_all_values(statement):
    assert counterexample(lambda path: statement(path, False)) is None


@pytest.mark.parametrize("statement", CLAIMS)
def test_its_twin_is_refuted(statement):
    assert counterexample(lambda path: statement(path, True)) is not None


def test_every_branch_is_explored_and_empty_assumptions_are_refused():
    def false_at_one_point(path):
        (x,) = path.reals("x")
        return not (x > 0 and x < 2 and x == 1)

    def vacuous(path):
        (x,) = path.reals("x")
        path.assume(x > 0, x < 0)
        return x == 1

    assert str(counterexample(false_at_one_point)) == "[x = 1]"
    with pytest.raises(ValueError, match="contradict"):
        counterexample(vacuous)
