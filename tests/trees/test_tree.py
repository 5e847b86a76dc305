import numpy as np
import pytest

import partreg as pr
from partreg.core.moments.sorting import sort_rows
from partreg.trees.search.folds import held_out_folds
from partreg.trees.tree import Tree, rows_per_leaf
from validation.training import cells_of, training_set
from validation.tree_reference import greedy_risk, mixed_training, risk_of, same_cells


@pytest.mark.parametrize("seed", range(40))
def test_growth_matches_the_obvious_greedy_tree(seed):
    rng = np.random.default_rng(seed)
    degree, categorical = [(0, [2]), (0, []), (1, [])][seed % 3]
    x = np.array([rng.random(40), rng.integers(0, 9, 40), rng.integers(0, 5, 40)])
    weights = rng.uniform(0.1, 3, 40) if seed % 2 else None
    training = mixed_training(x, rng.normal(size=40), weights, categorical, degree=degree)
    min_leaf = 1 if categorical else 3 + 3 * degree
    tree = Tree(leaves=5, min_leaf=min_leaf).build(training)
    assert risk_of(training, tree) == pytest.approx(greedy_risk(training, 5, min_leaf), rel=1e-9)


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).normal(size=5000),
        np.random.default_rng(0).integers(-3, 3, 5000) * 1.0,
        np.append(1 + np.random.default_rng(0).permutation(5000) * 2.0**-52, -1.0),
        np.append(np.random.default_rng(0).random(5000), -1e7),
        np.array([0.0, -0.0, 1e308, -1e308, 5e-324, 0.0]),
    ],
)
def test_rows_sort_exactly_however_close_the_values(values):
    values.flags.writeable = False
    rows = np.empty(len(values), dtype=np.uint32)
    tied = sort_rows(values, rows)
    assert np.array_equal(rows, np.argsort(values, kind="stable"))
    assert tied or len(np.unique(values)) == len(values)


def test_leaves_run_left_to_right_in_one_dimension():
    x = np.linspace(0, 1, 500)
    cell = cells_of(Tree(leaves=12), x, np.sin(9 * x))
    assert np.array_equal(np.unique(cell), np.arange(12)) and (np.diff(cell) >= 0).all()


def test_linear_leaves_split_at_a_kink_and_stop_there():
    x = np.random.default_rng(0).random((2, 400))
    tree = Tree(leaves=6).build(training_set(x, 3 * x[0] + np.abs(x[1] - 0.3), degree=1))
    assert (tree.n_cells, tree.axis[0]) == (2, 1)
    assert tree.threshold[0] == pytest.approx(0.3, abs=0.01)


def test_an_oblique_split_finds_a_slanted_step_in_any_units():
    u = np.random.default_rng(0).random((3, 1500))
    y = (u[0] + 2 * u[1] > 1.3) * 1.0
    cell = cells_of(Tree(leaves=2, oblique=True), u * [[1e-3], [1], [1e4]], y)
    assert min(np.mean(cell == y), np.mean(cell != y)) < 0.005


def test_levels_absent_from_a_node_join_its_larger_side():
    training = mixed_training([0, 0, 0, 2, 3, 3], [0, 0, 0, 0, 1, 1], categorical=[0])
    tree = Tree(leaves=2, honest=False).build(training)
    assert tree.describe(training.variables) == ["g1 in {L0, L1, L2}", "g1 = L3"]


@pytest.mark.parametrize("degree", [0, 1])
def test_automatic_size_finds_steps_and_ignores_noise(degree):
    sizes = []
    for seed in range(9):
        rng = np.random.default_rng(seed)
        x, noise = rng.random((3, 600)), rng.normal(size=600)
        steps = 4.0 * (x[0] > 0.5) + 3.0 * (x[1] > 0.5)
        trees = [Tree().build(training_set(x, y, degree=degree)) for y in (noise, steps + noise)]
        sizes.append([tree.n_cells for tree in trees])
    assert np.median(sizes, axis=0).tolist() == [1, 4]


def test_automatic_size_grows_more_slowly_than_n_over_log_n():
    x = np.arange(5000.0)
    assert Tree(min_leaf=1).build(training_set(x, x)).n_cells <= 5000 / rows_per_leaf(5000)
    ratios = [np.log(n) / rows_per_leaf(n) for n in (1e3, 1e9, 1e27)]
    assert ratios[0] > 1.4 * ratios[1] > 2 * ratios[2]


def test_folds_keep_clusters_whole_and_cover_every_row():
    clusters = np.arange(300) % 17
    folds = list(held_out_folds(training_set(np.zeros((1, 300)), np.zeros(300), clusters=clusters)))
    assert (np.sum(folds, axis=0) == 1).all()
    assert not any(set(clusters[held]) & set(clusters[~held]) for held in folds)


RULES = [Tree(leaves=9, honest=False), Tree(max_depth=3), Tree(leaves=4, oblique=True), Tree()]


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_cells_ignore_units_offsets_and_row_order(rule, degree):
    rng = np.random.default_rng(5)
    # Small integers make many splits tie, and survive an offset of 1e9 exactly.
    x = rng.integers(0, [[12], [12], [4]], (3, 150)).astype(float)
    y, weights = rng.integers(0, 3, 150) + 6.0 * (x[0] > x[1] + 4), rng.integers(1, 3, 150) * 1.0

    def cells(x, y, weights):
        training = mixed_training(x, y, weights, categorical=[2], degree=degree)
        return rule.build(training).assign_columns(training.x)

    expected = cells(x, y, weights)
    assert expected.max() > 0
    assert np.array_equal(cells(x, y * 1e-7, weights * 1e-6), expected)
    assert np.array_equal(cells(x, y + 1e9, weights * 1e5), expected)
    assert same_cells(cells(x + [[1e9], [0], [0]], y, weights), expected)
    if not rule.automatic:
        shuffle = rng.permutation(150)
        assert np.array_equal(cells(x[:, shuffle], y[shuffle], weights[shuffle]), expected[shuffle])


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_nothing_to_split_gives_one_cell(rule):
    ramp = np.arange(60.0)
    for x, y in [(np.ones((2, 60)), ramp), ([ramp, ramp], np.full(60, 0.1)), ([[1], [2]], [3])]:
        assert rule.build(training_set(x, y)).n_cells == 1


def test_adjacent_floats_are_parted():
    x = [1.0, np.nextafter(1.0, 2)]
    assert cells_of(Tree(leaves=2, honest=False), x, [0, 1]).tolist() == [0, 1]


def test_splits_follow_the_adjusted_response():
    x = np.arange(40.0)
    cell = cells_of(Tree(leaves=2), x, x > 9, adjusted_y=(x > 29) * 1.0)
    assert np.array_equal(cell, x > 29)


@pytest.mark.parametrize(
    "option",
    [
        {"leaves": 0},
        {"leaves": 2.5},
        {"leaves": 10**7},
        {"max_depth": -1},
        {"min_leaf": 0},
        {"honest": "no"},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        Tree(**option)


def test_too_many_levels_are_refused():
    with pytest.raises(ValueError, match="'g1' has 30,001 levels"):
        Tree().build(mixed_training([0, 30_000], [0, 1], categorical=[0]))


@pytest.mark.parametrize("honest", [True, False])
@pytest.mark.parametrize(("titles", "spread"), [(1500, 0), (60, 0), (100, 1)])
def test_a_category_of_many_levels_neither_hides_the_signal_nor_loses_its_own(
    honest, titles, spread
):
    rng = np.random.default_rng(0)
    x, title, noise = (
        rng.normal(size=12_000),
        rng.integers(0, titles, 12_000),
        rng.normal(size=12_000),
    )
    truth = 0.3 * np.sign(x) + spread * rng.normal(size=titles)[title]
    data = {"x": x[:4000], "title": title[:4000], "y": (truth + noise)[:4000]}
    results = pr.fit("y ~ x + C(title)", data, partition=pr.Tree(honest=honest))
    seen = np.isin(title, data["title"])
    errors = results.predict({"x": x[seen], "title": title[seen]}) - truth[seen]
    assert np.mean(errors**2) < 0.2 * truth.var()
