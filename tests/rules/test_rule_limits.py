"""The defaults, caps and refusals that the rules document, each at its boundary."""

import math

import numpy as np
import pytest

import partreg as pr
from partreg.core.partitions.slabs import SlabPartition
from partreg.rules import voronoi
from partreg.rules.size_search import cross_validation as size_search
from partreg.rules.size_search.ladder import Ladder, Size
from partreg.trees import optimal_tree
from partreg.trees.search.optimal import Outcome
from partreg.trees.tree import rows_per_leaf
from validation.training import leave_out_errors, training_set


def plane(n, d=2, noise=0.0, **options):
    rng = np.random.default_rng(n)
    x = rng.random((d, n))
    return training_set(x, x.sum(axis=0) + noise * rng.normal(size=n), **options)


@pytest.mark.parametrize(
    "rule", [pr.Edges([0.5]), pr.EqualCount(2), pr.KSpacing(2), pr.KThreshold(2), pr.Dyadic(1)]
)
def test_rules_for_intervals_refuse_a_second_predictor(rule):
    with pytest.raises(ValueError, match="takes one predictor"):
        rule.build(plane(10))


@pytest.mark.parametrize(
    ("rule", "degree", "limits"),
    [
        (pr.Tree(1000), 0, (5, 120, 600)),
        (pr.Tree(1000, honest=False), 0, (1, 600, 600)),
        (pr.Tree(1000), 1, (9, 66, 600)),
        (pr.Tree(7, honest=False), 2, (11, 7, 600)),
        (pr.Tree(max_depth=3), 0, (5, 8, 3)),
        (pr.Tree(max_depth=0), 0, (5, 1, 0)),
        (pr.Tree(max_depth=900, min_leaf=700), 0, (600, 1, 600)),
        (pr.Tree(honest=False), 0, (5, 120, 600)),
    ],
    ids=str,
)
def test_a_trees_least_leaf_most_leaves_and_depth(rule, degree, limits):
    problem = rule._problem(plane(600, degree=degree))
    assert (problem.min_leaf, problem.leaves, problem.depth) == limits


def test_the_cap_on_an_automatic_tree():
    assert [rows_per_leaf(n) for n in (1, 1000, 10**6, 10**12)] == [2, 5, 13, 37]
    assert [pr.Tree._most_leaves(plane(n)) for n in (1, 1000)] == [1, 200]


def test_oblique_splits_need_two_numeric_predictors():
    found = [pr.Tree(2, oblique=True)._problem(plane(20, d)).oblique for d in (1, 2)]
    assert found == [False, True]


@pytest.mark.parametrize(
    ("share", "said"), [(0.87657, "is at most 12.35% below"), (0, "least risk is unknown")]
)
def test_the_gap_is_the_share_of_the_risk_above_the_floor(share, said, monkeypatch):
    def unfinished(problem, grids, start, clock, automatic):
        tree = start(problem)[0]
        return Outcome(tree=tree, floor=share * problem.risk(tree), proved=False, ranked=[])

    monkeypatch.setattr(optimal_tree, "exact_search", unfinished)
    tree = pr.OptimalTree(3).build(plane(60))
    assert tree.gap == pytest.approx(1 - share)
    assert said in tree.note and "limit on time" in tree.note


def test_thresholds_are_quantiles():
    rule, training = pr.OptimalTree(4, thresholds=3), training_set(np.arange(40), np.arange(40))
    assert rule._grids(rule._problem(training), training)[0].tolist() == [9.5, 19.5, 29.5]


@pytest.mark.parametrize(("outlier", "spread"), [(99, 99), (500, 8 * (74 - 25)), (1e6, 98)])
def test_an_automatic_width_divides_the_range_or_eight_quartile_ranges(outlier, spread):
    x = np.append(np.arange(99.0), outlier)
    training = training_set([x + 50, np.zeros(100)], np.sin(x / 9))
    choice = pr.Cubic().choose(training)
    width = choice.partition.width
    assert width[1] == 1
    sizes = np.array(list(choice.size_curve))
    assert np.isclose(spread * (1 + 1e-6) / sizes, width[0], rtol=1e-9).any()


def test_cubes_finer_than_the_precision_are_refused():
    training = training_set([1.0, 2.0**40])
    assert pr.Cubic(2.0**-8).build(training).n_cells == 3
    with pytest.raises(ValueError, match="finer than the precision"):
        pr.Cubic(2.0**-8 * 0.99).build(training)


def test_a_centre_at_every_point_has_no_risk():
    assert pr.Voronoi(9).build(plane(9)).risk == 0


@pytest.mark.parametrize(("chosen", "effort"), [(500, "medium"), (501, "low")])
def test_many_automatic_centres_get_low_effort(chosen, effort, monkeypatch):
    efforts = []

    def search(rows, cells, effort, generator):
        efforts.append(effort)
        return generator.random((2, cells)), 0.0

    monkeypatch.setattr(voronoi, "search_size", lambda *_: Size(chosen))
    monkeypatch.setattr(voronoi, "search_centers", search)
    for rule in (pr.Voronoi(), pr.Voronoi(chosen)):
        rule.build(plane(600))
    assert efforts == [voronoi.EFFORTS[effort], voronoi.EFFORTS["medium"]]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_left_out_prediction_is_clipped_to_twice_the_range(sign):
    training = training_set([[0, 1, 2, 100], [7] * 4], sign * np.array([2, 3, 4, 3]), degree=1)
    assert leave_out_errors(training, np.zeros(4, np.int32), 1)[-1] == pytest.approx(-2 * sign)


def test_the_weighted_dyadic_search_starts_at_one_cell_and_stops_well_past_the_best():
    x = (np.arange(4096) + 0.5) / 4096
    y, weights = np.tile([1.0, -1.0], 2048), np.tile([1, 1, 2, 2], 1024)
    for steps in (1, 32):
        training = training_set(x, y + np.floor(x * steps), weights)
        choice = pr.Dyadic().choose(training)
        assert choice.partition.n_cells == steps
        assert min(choice.size_curve) == 1 and max(choice.size_curve) >= 4 * steps


def test_without_noise_the_dyadic_level_stops_at_its_cap():
    for n, cells in ((430, 64), (431, 128)):
        x = (np.arange(n) + 0.5) / n
        assert cells <= n**0.8 < 2 * cells
        assert pr.Dyadic().build(training_set(x, x)).n_cells == cells


def ladder(training, risk, monkeypatch, cells=lambda size: size, per_axis=False):
    """Search with a given risk for each cell count. Return the choice and the sizes tried."""
    tried = []

    def build(rows, size):
        tried.append(size)
        edges = np.quantile(rows.x[0], np.arange(1, cells(size)) / cells(size))
        slabs = np.append(edges, np.full(1 + cells(size) * (len(rows.x) - 1), np.inf))
        return SlabPartition(slabs)

    def leave_out(fit, rows, cell, errors):
        return rows.n * risk(fit.basis.cells)

    monkeypatch.setattr(size_search.CellFit, "leave_out", leave_out)
    return size_search.search_size(training, build, per_axis=per_axis), tried


def valley(best):
    return lambda cells: 1e-9 + math.log(cells / best) ** 2


@pytest.mark.parametrize(("d", "degree", "per_axis"), [(1, 0, False), (2, 0, True), (2, 1, False)])
def test_a_subsamples_size_is_scaled_by_the_best_rate_within_limits(
    d, degree, per_axis, monkeypatch
):
    monkeypatch.setattr(size_search, "SEARCH_ROWS", 200)
    training, power = plane(6400, d, degree=degree), d if per_axis else 1

    def choice(risk):
        return ladder(training, risk, monkeypatch, lambda size: size**power, per_axis)[0]

    assert choice(valley(4**power)) == round(4 * 32 ** (d / (2 * degree + 2 + d) / power))
    training = plane(6400, d, degree=degree, most_cells=20)
    assert choice(lambda cells: cells**-9.0) == int(20 ** (1 / power) + 1e-9)
    monkeypatch.setattr(size_search, "SEARCH_ROWS", 6400)
    assert choice(valley(1)) == max(int((math.log(6400) / 3 / (1 + d * degree)) ** (1 / power)), 1)


def test_sizes_within_sampling_error_of_the_least_share_the_choice():
    def settled(rise, weights=None):
        sizes, risks = np.array([1, 4, 16, 64]), 2 * np.array([9, 1, 1 + rise, 1 + rise])
        return Ladder.of(plane(600, weights=weights)).settle(sizes, sizes, risks)

    # Sampling error is 3 sqrt(4) / 600 of the risk, and the choice moves below log(4) times that.
    assert [settled(0.0138), settled(0.0139)] == [2, 1]
    # These weights halve the effective number of rows.
    weights = np.tile([1, 1e-9], 300)
    assert [settled(0.0277, weights), settled(0.0278, weights)] == [2, 1]


def test_a_subsample_keeps_whole_clusters(monkeypatch):
    monkeypatch.setattr(size_search, "SEARCH_ROWS", 100)
    for size, kept in ((2, 400), (40, 8000), (100, 12_800)):
        clusters, weights = np.arange(12_800) // size, np.arange(1.0, 12_801)
        rows = size_search._subsample(plane(12_800, weights=weights, clusters=clusters))
        assert rows.n == kept and set(np.bincount(rows.clusters)) <= {0, size}
        assert rows.weights.mean() == pytest.approx(1)


def test_a_size_with_little_support_is_not_chosen_for_lying_in_the_middle():
    def settled(errors):
        sizes, risks = np.array([1, 4, 16]), np.array([1, 1 + errors * 3 / 600, 1])
        return Ladder.of(plane(600)).settle(sizes, sizes, risks)

    assert settled(3.9) == 1 != settled(4.1)


def test_sampling_error_counts_every_parameter():
    sizes, risks = np.array([1, 4, 16]), np.array([1, 1 + 5 * 3 / 600, 1])
    ladders = (Ladder.of(plane(600, 1, degree=degree)) for degree in (0, 1))
    assert [ladder.settle(sizes, sizes, risks) == 1 for ladder in ladders] == [False, True]
