import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partreg.theory import Fixed, Intervals, ShiftedCubes, Trees, Voronoi

HUGE = 10**12


@given(st.integers(1, 60), st.integers(1, 70))
def test_intervals_count_sums_of_binomials(n, k):
    count = sum(math.comb(n - 1, j) for j in range(k))
    assert Intervals(k).partitioning_number(n) == count
    assert Intervals(k).log_partitioning_bound(n) == pytest.approx(math.log(count))


@pytest.mark.parametrize(
    ("n", "k", "excess"),
    [
        (HUGE, 2, 1e-12),
        (HUGE, 3000, 1e-4),
        (5000, 400, 1e-3),
        (5000, 2000, 0.01),
        (5001, 2478, math.log(2)),
        (5001, 2500, 0.02),
        (5001, 2501, math.log(2)),
        (5000, 9000, 1e-9),
    ],
)
def test_the_log_bound_for_intervals_is_just_above_the_count(n, k, excess):
    exact = math.log(Intervals(k).partitioning_number(n))
    assert -1e-9 <= Intervals(k).log_partitioning_bound(n) - exact <= excess


def test_the_log_bound_for_intervals_is_within_a_factor_of_two_for_every_size():
    n, term, count = 3000, 1, 0
    for k in range(1, n + 1):
        count, term = count + term, term * (n - k) // k
        assert -1e-9 <= Intervals(k).log_partitioning_bound(n) - math.log(count) <= math.log(2)


def test_the_log_bound_keeps_its_precision_at_huge_sizes():
    # The bound for j terms exceeds that for j - 1 by the log of the last two terms' ratio.
    j = 10**6
    step = np.diff([Intervals(k + 1).log_partitioning_bound(HUGE + 1) for k in (j - 1, j)])
    assert step == pytest.approx(math.log((HUGE - j + 1) / j), abs=1e-7)


def test_an_exact_count_that_would_take_too_long_is_refused_with_its_size():
    with pytest.raises(ValueError, match="1,000,000 terms with up to 6,434,28. digits"):
        Intervals(10**6).partitioning_number(HUGE)


@pytest.mark.parametrize("n", [HUGE, 1e12])
def test_bounds_have_their_stated_forms(n):
    log = math.log(n)
    assert Fixed(9).log_partitioning_bound(n) == 0
    assert Trees(16, 3).log_partitioning_bound(n) == pytest.approx(45 * log)
    assert ShiftedCubes(0.1, 4).log_partitioning_bound(n) == pytest.approx(4 * log)
    assert Voronoi(50, 3).log_half_space_bound(n) == pytest.approx(7500 * log)
    warren = 150 * math.log(16 * math.e * n * 1225 / 150)
    assert Voronoi(50, 3).log_sign_pattern_bound(n) == pytest.approx(warren)
    assert Voronoi(50, 3).log_partitioning_bound(n) == pytest.approx(warren)
    scaled = 153 * math.log(24 * math.e * n * 1225 / 153)
    assert Voronoi(50, 3, scaled=True).log_partitioning_bound(n) == pytest.approx(scaled)


def test_bounds_at_small_sizes():
    assert Trees(3, 2, oblique=False).log_partitioning_bound(5) == pytest.approx(math.log(81))
    assert Voronoi(5, 2).log_partitioning_bound(1) == 0
    assert Voronoi(1, 2).log_partitioning_bound(100) == 0
    assert Voronoi(2, 2).log_sign_pattern_bound(3) == pytest.approx(math.log(27))
    assert Voronoi(2, 2).log_sign_pattern_bound(4) == pytest.approx(4 * math.log(16 * math.e))


def test_exact_counts_are_given_only_where_they_are_known():
    for family in (Fixed(5), Voronoi(1, 3), Trees(1, 3, oblique=False)):
        assert family.partitioning_number(50) == 1
    for family in (Voronoi(3, 1), Trees(3, 1), Trees(3, 1, oblique=False)):
        assert family.partitioning_number(6) == 16
    assert Voronoi(2, 3).partitioning_number(6) == Trees(2, 3).partitioning_number(6) == 26
    assert ShiftedCubes(2.0).partitioning_number(HUGE) == HUGE
    for family in (Voronoi(3, 2), Trees(3, 2), Trees(2, 2, oblique=False), ShiftedCubes(1, 2)):
        with pytest.raises(ValueError, match="Use log_partitioning_bound"):
            family.partitioning_number(10)


def test_cell_counts():
    for family in (Fixed(7), Intervals(7.0), Voronoi(7, 2), Trees(7, 2)):
        assert family.cell_count() == family.restricted_cell_count(0.5) == 7
    assert ShiftedCubes(0.3).cell_count() == math.inf
    assert ShiftedCubes(0.3).restricted_cell_count(1.5) == 11
    assert ShiftedCubes(0.3).restricted_cell_count(1.51) == 12
    assert ShiftedCubes([0.5, 2]).restricted_cell_count([1, 3]) == 5 * 4
    assert ShiftedCubes(1e-6, 50).restricted_cell_count(0.5) == 1_000_001**50


def test_families_are_values():
    assert ShiftedCubes(2, 2) == ShiftedCubes([2.0, 2.0])
    assert repr(Voronoi(3.0, 2.0)) == "Voronoi(k=3, d=2, scaled=False)"
    assert len({Intervals(3), Intervals(3), Fixed(3)}) == 2


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: Intervals(0), "k"),
        (lambda: Trees(2.5, 1), "k"),
        (lambda: Voronoi(0, 1), "k"),
        (lambda: Voronoi(2, 0), "d"),
        (lambda: Trees(2, 2, "yes"), "oblique"),
        (lambda: Voronoi(2, 2, 1), "scaled"),
        (lambda: ShiftedCubes(-1), "width"),
        (lambda: ShiftedCubes([1, 2], 3), "width"),
        (lambda: ShiftedCubes(1).restricted_cell_count(0), "radius"),
        (lambda: Intervals(2).restricted_cell_count(-1), "radius"),
        (lambda: Intervals(2).partitioning_number(0), "n"),
        (lambda: Intervals(2).log_partitioning_bound(math.inf), "n"),
    ],
)
def test_bad_arguments_are_named(make, named):
    with pytest.raises((TypeError, ValueError), match=f"^{named} must"):
        make()
