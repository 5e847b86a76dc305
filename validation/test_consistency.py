"""The propositions, lemmas and theorems of the two papers, on finite cases."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp
from scipy.stats import kstwo

import partreg as pr
from partreg import theory
from partreg.trees.tree import rows_per_leaf
from validation import enumerators, rates
from validation.stable_sequences import autoregression, markov_chain, mixture
from validation.training import guarantee_of, training_set

POINTS = [(0,), (1,), (2,), (3,)]


def one_for_each_point(least, most):
    return st.tuples(*[st.integers(least, most)] * len(POINTS))


classes = st.lists(one_for_each_point(-3, 3), min_size=1, max_size=3, unique=True)


def piecewise(functions, k):
    """Every function that follows one of the given ones in each of k intervals."""
    found = set()
    for blocks in enumerators.intervals(POINTS, k):
        for chosen in product(functions, repeat=len(blocks)):
            own = {x: g[x] for block, g in zip(blocks, chosen, strict=True) for (x,) in block}
            found.add(tuple(own[x] for (x,) in POINTS))
    return sorted(found)


def least_cover(functions, epsilon):
    """The fewest of the functions that come within epsilon of all, by an integer programme."""
    values = np.array(functions)
    near = np.abs(values[:, np.newaxis] - values).mean(axis=2) < epsilon
    ones = np.ones(len(values))
    return round(milp(ones, constraints=LinearConstraint(near, lb=1), integrality=ones).fun)


@settings(max_examples=30)
@given(classes, st.integers(1, 3), st.sampled_from([0.1, 0.6, 1.1, 2.1]))
def test_proposition_1_bounds_the_least_cover(functions, k, epsilon):
    subsets = [list(s) for size in range(1, 5) for s in combinations(range(4), size)]
    phi = max(least_cover(np.array(functions)[:, subset], epsilon) for subset in subsets)
    bound = theory.Piecewise(theory.Intervals(k), 3, lambda _: phi).log_covering_bound(4, epsilon)
    assert math.log(least_cover(piecewise(functions, k), epsilon)) <= bound + 1e-12


@pytest.mark.parametrize("envelope", [1, 2.5])
@pytest.mark.parametrize("eighths", [1, 2, 3, 8, 25])
def test_the_default_covering_number_is_that_of_the_constants(envelope, eighths):
    epsilon, constants = eighths / 8, np.arange(-envelope * 256, envelope * 256 + 1) / 256
    size, reach = 0, -math.inf
    for constant in constants:
        if constant >= reach:
            size, reach = size + 1, constant + 2 * epsilon - 1 / 256
    bound = theory.Piecewise(theory.Fixed(1), envelope).log_covering_bound(1, epsilon)
    assert bound == pytest.approx(math.log(size))


@given(classes, st.integers(1, 3), one_for_each_point(1, 5), one_for_each_point(0, 4).filter(any))
def test_proposition_2_bounds_the_sum_over_cells(functions, k, masses, counts):
    gap = [
        Fraction(count, sum(counts)) - Fraction(mass, sum(masses))
        for count, mass in zip(counts, masses, strict=True)
    ]
    summed = max(
        sum(abs(sum(g[x] * gap[x] for (x,) in block)) for block in blocks)
        for g in functions
        for blocks in enumerators.intervals(POINTS, k)
    )
    signed = [*functions, *(tuple(-value for value in g) for g in functions)]
    deviation = max(abs(np.dot(f, gap)) for f in piecewise(signed, k))
    assert summed == deviation if len(functions) == 1 else summed <= deviation


def largest_deviation(x, cuts):
    """Over intervals with one cut or two, for uniform x and constants in [-1, 1]."""
    above = np.arange(1, len(x) + 1) / len(x) - np.sort(x)
    extremes = above.max(), (1 / len(x) - above).max()
    return 2 * (max(extremes) if cuts == 1 else sum(extremes))


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize(("k", "t"), [(2, 0.5), (3, 0.4)])
def test_the_deviation_bound_holds_where_it_is_below_1(k, t, summed):
    functions, rng = theory.Piecewise(theory.Intervals(k)), np.random.default_rng(k)
    n = functions.sample_size(t, 0.5, summed=summed)
    exceeded = np.mean([largest_deviation(rng.random(n), k - 1) > t for _ in range(200)])
    assert exceeded <= functions.deviation_bound(n, t, summed=summed) <= 0.5


@given(st.integers(1, 200_000), st.floats(0.001, 2))
def test_the_deviation_bound_exceeds_the_exact_probability_for_one_cut(n, t):
    # With one cut, the largest deviation is twice the Kolmogorov statistic.
    assert kstwo.sf(t / 2, n) <= theory.Piecewise(theory.Intervals(2)).deviation_bound(n, t)


def test_lemma_3_deviations_vanish_while_the_cells_multiply():
    rng, found = np.random.default_rng(0), []
    for n in (1000, 16_000, 256_000):
        x = rng.random(n)
        partition = pr.KSpacing(round(n**0.5)).build(training_set(x))
        mass = np.diff([0, *partition.edges, 1])
        found.append(np.abs(np.bincount(partition.assign(x)) / n - mass).sum())
    # Each of sqrt(n) cells is off by about n^(-3/4).
    assert found == pytest.approx(np.sqrt(2 / np.pi) * np.array([1e3, 16e3, 256e3]) ** -0.25, 0.4)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(-5, 5)), min_size=2, max_size=25),
    st.integers(1, 3),
    st.sampled_from(["range", "cell", 5.0]),
)
def test_lemma_4_clipped_polynomials_have_no_more_risk_than_means(rows, degree, truncate):
    x, y = np.array(rows, dtype=float).T

    def risk(**options):
        result = pr.PartitionRegression(y, x, partition=pr.EqualCount(3), **options).fit()
        return np.sum((y - result.predict(x)) ** 2)

    assert risk(degree=degree, truncate=truncate) <= risk() + 1e-9


def test_proposition_3_optimal_centres_come_close_to_all_of_the_support():
    rng, gaps = np.random.default_rng(0), []
    support = np.concatenate([np.linspace(0, 1, 2001), np.linspace(3, 4, 2001)])
    for n in (400, 6400, 102_400):
        x = rng.random(n) + 3 * (rng.random(n) < 0.1)
        centres = pr.Voronoi(round(n**0.4)).build(training_set(x)).centers
        gaps.append(np.abs(support - centres).min(axis=0).max())
    assert gaps[0] > 2 * gaps[1] > 4 * gaps[2]


@pytest.mark.parametrize("name", rates.CASES)
def test_the_error_follows_its_rate(name):
    case, sizes = rates.CASES[name], [500, 4000, 32_000]
    power = rates.fitted_power(sizes, rates.errors(case, sizes, repeats=6))
    assert power == pytest.approx(case.power, abs=rates.TOLERANCE)


def tree_cap(n):
    return n // rows_per_leaf(n)


def power_cap(n):
    return math.ceil(n**0.9)


@pytest.mark.parametrize(
    ("rule", "d", "cap"),
    [
        *((rule, 1, power_cap) for rule in (pr.EqualCount(), pr.KSpacing(), pr.KThreshold())),
        *((rule, 1, power_cap) for rule in (pr.Dyadic(), pr.Voronoi())),
        *((rule, 2, power_cap) for rule in (pr.Gessaman(), pr.Cubic(), pr.Voronoi())),
        (pr.Tree(honest=False), 2, tree_cap),
        (pr.OptimalTree(honest=False), 1, tree_cap),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_every_automatic_size_satisfies_a_and_b(rule, d, cap):
    # Without noise, more cells always fit better, so only the cap holds the size back.
    for n in (200, 1500):
        x = np.random.default_rng(n).random((d, n))
        training = training_set(x, x.sum(axis=0))
        partition = rule.build(training)
        assert math.sqrt(n) / 2 < partition.n_cells <= cap(n)
    guarantee = guarantee_of(rule, training)
    readings = []
    for n in (10**4, 10**8, 10**12, 10**50, 10**150):
        # On a bounded set, a grid of any width is a tree.
        family = replace(guarantee, kind=guarantee.kind or "trees", cells=cap(n)).family
        readings.append([family.cell_count() / n, family.log_partitioning_bound(n) / n])
    assert (np.diff(readings, axis=0) < 0).all()
    assert max(readings[-1]) < 0.25


@pytest.mark.parametrize("sequence", [autoregression, markov_chain, mixture])
def test_stationary_paths_are_stable(sequence):
    def gaps(n):
        for seed in range(5):
            path = sequence(2 * n, np.random.default_rng(seed))
            first = pr.StableSequence(path.variation).update(path.x[:n], path.y[:n])
            yield first.discrepancy((path.x[n:], path.y[n:])).discrepancy

    # A hundred times the points should leave a tenth of the gap between the halves.
    assert (sum(gaps(30_000)) < 0.2 * sum(gaps(300))).all()


def test_a_sequence_that_creeps_up_on_an_atom_is_not_stable():
    x = -1 / np.arange(1.0, 2001)
    atom = pr.StableSequence(1.0).update(np.zeros(2000), np.zeros(2000))
    assert atom.discrepancy((x, 0 * x)).discrepancy["frequency"] == pytest.approx(1)
