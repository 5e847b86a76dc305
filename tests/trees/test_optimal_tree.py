import io
import signal
import sys
import threading
import time
from math import comb

import numpy as np
import pytest

from partreg.trees.optimal_tree import OptimalTree
from partreg.trees.search import clock, half_spaces, segments
from partreg.trees.search.tilting import tilted
from partreg.trees.tree import Tree
from validation.training import cells_of, training_set
from validation.tree_reference import mixed_training, risk_of


def noise(axes, n, **options):
    rng = np.random.default_rng(0)
    return training_set(rng.random((axes, n)), rng.normal(size=n), **options)


def checkerboard(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((3, n))
    return training_set(x, 3.0 * ((x[0] > 0.5) ^ (x[1] > 0.5)) + rng.normal(size=n))


def quadratic_programme(y, weights, leaves, min_leaf):
    """The least risk of at most ``leaves`` segments, from the cost of every segment."""
    w, s, q = (np.append(0, np.cumsum(weights * y**power)) for power in range(3))
    start, stop = np.triu_indices(len(w), min_leaf)
    cost = np.full((len(w), len(w)), np.inf)
    cost[start, stop] = q[stop] - q[start] - (s[stop] - s[start]) ** 2 / (w[stop] - w[start])
    best = cost[0]
    for _ in range(leaves - 1):
        best = np.minimum(best, (best[:, np.newaxis] + cost).min(axis=0))
    return best[-1]


@pytest.mark.parametrize("min_leaf", [1, 25])
@pytest.mark.parametrize(("signal", "spread"), [(0, 1), (1, 1), (1, 0)])
def test_pruned_programme_matches_the_full_one(signal, spread, min_leaf, monkeypatch):
    rng = np.random.default_rng(1)
    x = np.sort(rng.random(1100))
    y = signal * np.sin(6 * x) + spread * rng.standard_t(3, 1100)
    training = training_set(x, y, rng.lognormal(size=1100))
    tree = OptimalTree(leaves=12, min_leaf=min_leaf).build(training)
    least = quadratic_programme(y, training.weights, 12, min_leaf)
    assert tree.gap == 0 and risk_of(training, tree) == pytest.approx(least, rel=1e-9)
    assert (np.diff(tree.assign(x)) >= 0).all()

    monkeypatch.setattr(segments, "affordable_cuts", lambda problem, quick: 100)
    coarse = OptimalTree(leaves=12, min_leaf=min_leaf).build(training)
    assert 0 < coarse.gap < 1
    assert (1 - coarse.gap) * risk_of(training, coarse) <= least


def test_it_finds_an_interaction_that_greedy_growth_misses():
    training = checkerboard(600)
    tree = OptimalTree(max_depth=2).build(training)
    assert tree.remarks() == ["The tree is proved optimal."]
    assert np.allclose(tree.threshold[tree.axis >= 0], 0.5, atol=0.03)
    truth = Tree(max_depth=2).build(training_set(training.x, [2, 1, 0] @ (training.x > 0.5)))
    greedy = Tree(max_depth=2).build(training)
    assert risk_of(training, tree) <= risk_of(training, truth) < risk_of(training, greedy)


def test_automatic_size_recovers_steps_and_an_interaction():
    sizes = []
    for seed in range(5):
        board = checkerboard(600, seed)
        x = board.x[2]
        steps = training_set(x, board.y + 8 * np.floor(3 * x))
        sizes.append([OptimalTree().build(training).n_cells for training in (steps, board)])
    assert np.median(sizes, axis=0).tolist() == [3, 4]


def test_a_search_that_runs_out_of_time_says_so_and_beats_greedy():
    training = noise(4, 400)
    OptimalTree(max_depth=3).build(noise(2, 20))
    tree = OptimalTree(max_depth=4, time_limit=0.5).build(training)
    assert 0 < tree.gap <= 1 and tree.remarks()[0].startswith("Not solved exactly")
    assert risk_of(training, tree) < risk_of(training, Tree(max_depth=4).build(training))


def test_an_interrupt_stops_every_thread(monkeypatch):
    readings = []

    def interrupting():
        readings.append(threading.current_thread())
        if len(readings) == 200:
            raise KeyboardInterrupt
        return 0.0

    monkeypatch.setattr(clock, "monotonic", interrupting)
    with pytest.raises(KeyboardInterrupt):
        OptimalTree(max_depth=3).build(noise(4, 400))
    # The clock never advances, so a thread that missed the interrupt would go on reading it.
    time.sleep(0.3)
    settled = len(readings)
    time.sleep(0.2)
    assert len(readings) == settled


def test_ctrl_c_during_a_kernel_is_a_keyboard_interrupt():
    OptimalTree(max_depth=3).build(noise(2, 20))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for depth in (2, 3, 3, 4):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            with pytest.raises(KeyboardInterrupt):
                OptimalTree(max_depth=depth).build(noise(8, 20_000))
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(terminal, monkeypatch):
    OptimalTree(max_depth=3).build(noise(2, 20))
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    stream.isatty = lambda: terminal
    OptimalTree(max_depth=3, time_limit=1.5).build(noise(8, 2000))
    assert ("s of at most 1.5, gap" in stream.getvalue()) == terminal


@pytest.mark.parametrize("degree", [0, 1])
def test_oblique_local_search_loses_to_neither_start_and_claims_no_proof(degree):
    rng = np.random.default_rng(0)
    x = rng.random((3, 300))
    y = 4.0 * ((x[0] > x[1]) ^ (x[0] + x[1] > 1)) + x[0] + rng.normal(size=300)
    training = training_set(x, y, degree=degree)
    tree = OptimalTree(max_depth=2, oblique=True).build(training)
    assert tree.gap == 1 and "local search" in tree.remarks()[0]
    for start in OptimalTree(max_depth=2), Tree(max_depth=2, oblique=True):
        assert risk_of(training, tree) <= risk_of(training, start.build(training))


@pytest.mark.parametrize("degree", [0, 1])
def test_tilting_turns_an_axis_parallel_split_onto_a_slanted_step(degree):
    x = np.random.default_rng(0).random((2, 400))
    training = training_set(x, x[0] + 0.3 * x[1] > 0.6, degree=degree)
    rule = Tree(leaves=2)
    with clock.running(60) as time_left:
        tree = tilted(rule._problem(training), rule.build(training), time_left)
    assert np.mean(tree.assign(x.T) != training.y) < 0.01


@pytest.mark.parametrize(("n", "d"), [(30, 2), (12, 3), (9, 4), (3, 4)])
def test_hyperplanes_divide_points_in_as_many_ways_as_cover_counted(n, d):
    sides = half_spaces.divisions(np.random.default_rng(0).random((n, d)))
    assert len(sides) + 1 == sum(comb(n - 1, i) for i in range(d + 1))


def test_too_many_levels_are_not_solved_exactly_and_are_named():
    rng = np.random.default_rng(0)
    x = np.array([rng.random(300), rng.integers(0, 20, 300)])
    y = np.where(x[0] > 0.5, x[1] % 2 + 3, x[1] % 3) + 0.1 * rng.normal(size=300)
    training = mixed_training(x, y, categorical=[1])
    tree = OptimalTree(max_depth=2).build(training)
    assert tree.gap == 1 and "'g2' has too many levels" in tree.remarks()[0]
    assert risk_of(training, tree) <= risk_of(training, Tree(max_depth=2).build(training))


@pytest.mark.parametrize("thresholds", [None, 8])
def test_automatic_size_is_not_fooled_by_many_levels_of_noise(thresholds):
    sizes = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = np.array([rng.integers(0, 100, 500), rng.random(500)])
        training = mixed_training(x, rng.normal(size=500), categorical=[0])
        sizes.append(OptimalTree(thresholds=thresholds).build(training).n_cells)
    assert np.median(sizes) == 1


RULES = [
    OptimalTree(leaves=4),
    OptimalTree(max_depth=2, thresholds=4),
    OptimalTree(leaves=3, oblique=True),
    OptimalTree(),
]


@pytest.mark.parametrize("axes", [1, 2])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_tied_optima_ignore_units_and_row_order(rule, axes):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, y = rng.integers(0, 7, (axes, 40)), rng.integers(0, 2, 40)
        expected, shuffle = cells_of(rule, x, y), rng.permutation(40)
        assert np.array_equal(cells_of(rule, x + 1e9, y * 1e-7), expected)
        assert np.array_equal(cells_of(rule, x, y + 1e9), expected)
        if not rule.automatic:
            assert np.array_equal(cells_of(rule, x[:, shuffle], y[shuffle]), expected[shuffle])


@pytest.mark.parametrize("axes", [1, 2])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_one_cell_is_optimal_when_there_is_nothing_to_split(rule, axes):
    ramp = np.arange(30.0)
    for x, y in [(np.ones(30), ramp), (ramp, np.full(30, 0.1)), ([1], [3]), ([1, 2], [3, 4])]:
        tree = rule.build(training_set([x] * axes, y))
        assert (tree.n_cells, tree.gap) == (1, 0)


@pytest.mark.parametrize("option", [{"thresholds": 0}, {"time_limit": 0}, {"time_limit": "1"}])
def test_bad_options_are_named(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        OptimalTree(**option)
