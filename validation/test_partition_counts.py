"""The counts in partreg.theory against enumeration, and fitted rules against their families."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import partreg as pr
from partreg import theory
from validation import enumerators
from validation.training import guarantee_of, training_set

COLLINEAR = [(i, 2 * i) for i in range(5)]
REPEATED = [(0, 0), (0, 0), (1, 2), (1, 2), (2, 1)]


def point_sets(d, most=6):
    """A small lattice makes repeated and collinear points common."""
    return st.lists(st.tuples(*[st.integers(0, 4)] * d), min_size=1, max_size=most)


any_points = st.integers(1, 3).flatmap(point_sets)


def moment_curve(n, d):
    """Points in general position."""
    return [tuple(t**power for power in range(1, d + 1)) for t in range(n)]


def members(family, points):
    match family:
        case theory.Intervals(k) | theory.Fixed(k):
            return enumerators.intervals(points, k)
        case theory.Voronoi(k):
            return enumerators.power_diagrams(points, k)
        case theory.Trees(k, _, oblique):
            return enumerators.trees(points, k, oblique)
        case theory.ShiftedCubes(widths):
            return enumerators.shifted_cubes(points, widths)


def assert_within_bounds(family, points):
    found = members(family, points)
    assert math.log(len(found)) <= family.log_partitioning_bound(len(set(points))) + 1e-12
    assert max(map(len, found)) <= family.cell_count()


@given(point_sets(1, 9), st.integers(1, 6))
def test_intervals_attain_their_count_on_any_distinct_points(points, k):
    count = theory.Intervals(k).partitioning_number(len(set(points)))
    assert len(enumerators.intervals(points, k)) == count
    assert_within_bounds(theory.Intervals(k), points)


@settings(max_examples=25)
@given(any_points, st.integers(1, 4), st.booleans())
@example(COLLINEAR, 3, False)
@example(REPEATED, 3, True)
def test_voronoi_partitions_obey_both_bounds(points, k, scaled):
    assert_within_bounds(theory.Voronoi(k, len(points[0]), scaled), points)


@settings(max_examples=40)
@given(any_points, st.integers(1, 4), st.booleans())
@example(COLLINEAR, 3, True)
@example(REPEATED, 3, True)
def test_trees_obey_their_bound(points, k, oblique):
    assert_within_bounds(theory.Trees(k, len(points[0]), oblique), points)


@given(any_points, st.sampled_from([0.5, 1.25, 3, 7]))
@example(COLLINEAR, 1.25)
@example(REPEATED, 3)
def test_shifted_cubes_obey_their_bound(points, width):
    assert_within_bounds(theory.ShiftedCubes(width, len(points[0])), points)


@given(st.integers(1, 10**12), st.integers(1, 10**4), st.integers(1, 30))
def test_bounds_exceed_the_known_counts_at_any_size(n, k, d):
    # Enumeration stops where these bounds are still loose. Exact counts reach further.
    for family in (theory.Voronoi, theory.Trees):
        one_split = math.log(family(2, d).partitioning_number(n))
        assert one_split <= family(2, d).log_partitioning_bound(n) + 1e-9
        on_a_line = theory.Intervals(k).log_partitioning_bound(n)
        assert on_a_line <= family(k, 1).log_partitioning_bound(n) + 1e-9


@pytest.mark.parametrize(("n", "d"), [(1, 2), (3, 2), (6, 1), (7, 2), (7, 3)])
def test_one_hyperplane_attains_covers_count(n, d):
    for family in (theory.Voronoi(2, d), theory.Trees(2, d)):
        assert len(members(family, moment_curve(n, d))) == family.partitioning_number(n)


@pytest.mark.parametrize(("n", "k"), [(1, 3), (5, 2), (6, 5), (8, 6)])
def test_counts_on_the_line_are_attained(n, k):
    points = [(4**i,) for i in range(n)]
    assert len(enumerators.voronoi_on_the_line(points, k)) == (
        theory.Voronoi(k, 1).partitioning_number(n)
    )
    for family in (theory.Trees(k, 1, oblique=False), theory.ShiftedCubes(4**n)):
        assert len(members(family, points)) == family.partitioning_number(n)


def test_the_bound_for_one_axis_parallel_split_is_attained():
    points = [(1, 2), (2, 4), (3, 1), (4, 3)]
    bound = theory.Trees(2, 2, oblique=False).log_partitioning_bound(4)
    assert math.log(len(enumerators.trees(points, 2, oblique=False))) == pytest.approx(bound)


@given(st.lists(st.integers(3, 20), min_size=1, max_size=2), st.integers(1, 8))
def test_the_restricted_count_of_cubes_is_attained(tenths, radius):
    # Lengths are in tenths. Halving them puts a shift and a point inside every gap.
    window, most = [Fraction(x, 2) for x in range(-2 * radius, 2 * radius + 1)], 1
    for width in tenths:
        shifts = [Fraction(c, 2) for c in range(2 * width)]
        most *= max(len({(x - shift) // width for x in window}) for shift in shifts)
    family = theory.ShiftedCubes([width / 10 for width in tenths])
    assert family.restricted_cell_count(radius / 10) == most


@pytest.mark.parametrize(("n", "k", "count", "printed"), [(4, 3, 7, 15), (6, 3, 16, 28)])
def test_erratum_example_1_gives_only_an_upper_bound(n, k, count, printed):
    assert len(enumerators.intervals(moment_curve(n, 1), k)) == count
    assert count < math.comb(n + k - 1, n) == printed


def test_erratum_half_spaces_obey_n_to_the_d_only_as_unordered_splits():
    for n, d in product(range(1, 7), (1, 2, 3)):
        assert len(enumerators.power_diagrams(moment_curve(n, d), 2)) <= n**d
    points = moment_curve(5, 1)
    cuts = product([Fraction(c, 2) for c in range(-1, 10)], (1, -1))
    sides = {frozenset(p for p in points if sign * p[0] >= sign * cut) for cut, sign in cuts}
    assert len(sides) == 2 * 5


def test_erratum_theorem_6_needs_the_count_of_example_2():
    # Three centres make a pinwheel that no tree with three leaves does.
    pinwheel = [(10, 1), (1, 100), (-1, 10), (-100, -99), (-9, -10), (100, -1)]
    assert enumerators.power_diagrams(pinwheel, 3) - enumerators.trees(pinwheel, 3, oblique=True)


def test_erratum_theorem_7_needs_the_log_of_the_partitioning_number():
    sizes = [10**power for power in range(2, 13)]
    family = theory.Trees(3, 1)
    assert (np.diff([family.partitioning_number(n) / n for n in sizes]) > 0).all()
    assert family.log_partitioning_bound(sizes[-1]) / sizes[-1] < 1e-10


def test_erratum_example_3_overlooks_the_choice_of_leaf():
    # The same two lines give two partitions, as the second splits one side or the other.
    corners = list(product((0, 1), repeat=2))
    one, other = (
        enumerators.induced(corners, [(x, y if x == side else 0) for x, y in corners])
        for side in (0, 1)
    )
    assert one != other
    assert {one, other} <= enumerators.trees(corners, 3, oblique=False)


RULES = [
    (pr.EqualCount(3), 1, 3),
    (pr.KSpacing(2), 1, 3),
    (pr.KThreshold(2.5, lambda y: 1 + abs(y)), 1, 6),
    (pr.Edges([1, 2.5]), 1, 3),
    (pr.Dyadic(-1), 1, 3),
    (pr.Gessaman(2), 2, 4),
    (pr.Cubic((1.5, 2.5)), 2, 6),
    (pr.Cubic(2.5, "optimal"), 2, 9),
    (pr.Voronoi(3), 1, 3),
    (pr.Voronoi(3), 2, 3),
    (pr.Tree(3, honest=False), 2, 3),
    (pr.Tree(3, oblique=True, honest=False), 2, 3),
    (pr.OptimalTree(3, honest=False), 2, 3),
    (pr.OptimalTree(2, oblique=True, honest=False), 2, 2),
]


@pytest.mark.parametrize(("rule", "d", "most"), RULES, ids=str)
@settings(max_examples=12)
@given(data=st.data())
def test_a_fitted_partition_lies_in_its_declared_family(rule, d, most, data):
    points = data.draw(point_sets(d))
    y = data.draw(st.lists(st.integers(-3, 3), min_size=len(points), max_size=len(points)))
    training = training_set(np.transpose(points), y)
    partition = rule.build(training)
    family = guarantee_of(rule, training).family
    cells = enumerators.induced(points, partition.assign(points).tolist())
    assert sum(map(len, cells)) == len(set(points))
    assert cells in members(family, points)
    assert len(cells) <= min(most, family.restricted_cell_count(2))
