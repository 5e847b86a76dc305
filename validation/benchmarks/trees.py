"""Greedy and optimal trees: speed, memory, gaps and automatic sizes."""

import time
from functools import partial

import numpy as np
import pandas as pd

import partreg as pr
from validation.benchmarks.harness import Line, peak_memory, race, timed, workload
from validation.designs import DESIGNS, friedman
from validation.tree_simulations import SURFACES, size_regret

FORMULA = "y ~ " + " + ".join(f"x{axis}" for axis in range(1, 9))


def _fit(frame, rule, formula=FORMULA):
    return pr.fit(formula, frame, partition=rule)


def _risk(model, x, y):
    return np.mean((y - np.asarray(model.predict(x))) ** 2)


def _arrays(frame):
    return np.ascontiguousarray(frame.drop(columns="y")), frame.y.to_numpy()


def _same_risk(frame, x, tolerance):
    def agree(ours, peer):
        risks = _risk(ours, frame, frame.y), _risk(peer, x, frame.y)
        np.testing.assert_allclose(*risks, rtol=tolerance)

    return agree


@workload
def greedy_against_lightgbm():
    import lightgbm

    frame = friedman(1_000_000)
    x, y = _arrays(frame)
    options = {"num_leaves": 64, "learning_rate": 1, "min_data_in_leaf": 1, "verbose": -1}
    yield race(
        "Friedman 1e6, exact greedy tree, 64 leaves",
        partial(_fit, frame, pr.Tree(leaves=64, honest=False)),
        "LightGBM",
        lambda: lightgbm.train(options, lightgbm.Dataset(x, y), num_boost_round=1),
        _same_risk(frame, x, 0.02),
        target=1,
    )


@workload
def greedy_against_scikit_learn():
    from sklearn.tree import DecisionTreeRegressor

    frame = friedman(1_000_000)
    x, y = _arrays(frame)
    peer, rule = DecisionTreeRegressor(max_leaf_nodes=64), pr.Tree(leaves=64, honest=False)
    yield race(
        "Friedman 1e6, exact greedy tree, 64 leaves",
        partial(_fit, frame, rule),
        "scikit-learn",
        partial(peer.fit, x, y),
        _same_risk(frame, x, 1e-5),
        target=15,
    )
    yield race(
        "Predict 1e6 rows from that tree",
        partial(_fit(frame, rule).predict, frame),
        "scikit-learn",
        partial(peer.predict, x),
        # scikit-learn rounds x to float32, which moves a few rows.
        lambda ours, theirs: np.testing.assert_array_less(np.mean(abs(ours - theirs)), 1e-3),
        target=2,
    )


@workload
def optimal_against_pystreed():
    from pystreed import STreeDRegressor

    frame = friedman(2000)
    x, y = _arrays(frame)
    cuts = np.quantile(x, np.arange(1, 33) / 33, axis=0, method="averaged_inverted_cdf")
    binary = (x[:, np.newaxis] > cuts).reshape(len(x), -1).astype(np.int32)
    yield race(
        "Friedman 2,000, optimal depth 3, 32 cuts an axis",
        partial(_fit, frame, pr.OptimalTree(max_depth=3, thresholds=32, honest=False)),
        "pystreed",
        lambda: STreeDRegressor(max_depth=3, cost_complexity=0).fit(binary, y),
        _same_risk(frame, binary, 1e-9),
        target=10,
    )


@workload
def optimal_over_every_cut():
    from sklearn.tree import DecisionTreeRegressor

    frame = friedman(100_000)
    yield race(
        "Friedman 1e5, optimal depth 2, every cut, proved",
        partial(_fit, frame, pr.OptimalTree(max_depth=2, honest=False)),
        "scikit-learn's unrestricted tree",
        partial(DecisionTreeRegressor().fit, *_arrays(frame)),
        lambda ours, _: np.testing.assert_equal(ours.partition.gap, 0),
        target=1,
    )
    x, noise = frame.x1, np.random.default_rng(1).normal(size=len(frame))
    for name, y in {"sine": np.sin(6 * x) + noise, "noise": noise, "noiseless line": x}.items():
        data, rule = pd.DataFrame({"x": x, "y": y}), pr.OptimalTree(leaves=20, honest=False)
        seconds, result = timed(partial(_fit, data, rule, "y ~ x"))
        assert result.partition.gap == 0
        yield Line(f"One predictor, 1e5 rows, 20 optimal leaves, {name}: seconds", seconds, most=10)


def _gap_in_a_minute(n, depth):
    frame, start = friedman(n), time.perf_counter()
    result = _fit(frame, pr.OptimalTree(max_depth=depth, honest=False))
    seconds = time.perf_counter() - start
    greedy = _fit(frame, pr.Tree(max_depth=depth, honest=False))
    risks = [_risk(tree, frame, frame.y) for tree in (result, greedy)]
    detail = f"{seconds:.2f} s; risk {risks[0]:.4g}, greedy {risks[1]:.4g}"
    return Line(f"Friedman {n:,}, depth {depth}, every cut: gap", result.partition.gap, detail)


@workload
def gap_at_depth_3():
    yield _gap_in_a_minute(2000, 3)
    yield _gap_in_a_minute(20_000, 3)


@workload
def gap_at_depth_4():
    yield _gap_in_a_minute(2000, 4)


@workload
def growth_and_memory():
    rule, seconds = pr.Tree(leaves=64, honest=False), {}
    for n in (1000, 1_000_000, 10_000_000):
        seconds[n] = timed(partial(_fit, friedman(n), rule), budget=max(1, n / 1e6))[0]
        yield Line(f"Friedman {n:,}, 64 leaves: seconds", seconds[n])
    yield Line("Ten times the rows: time", seconds[10_000_000] / seconds[1_000_000], most=15)
    frame = friedman(1_000_000)
    shapes = {"tied": frame.round(1), "sorted": frame.sort_values("x4"), "skewed": frame**9}
    for name, shaped in shapes.items():
        fit = partial(_fit, shaped.assign(y=frame.y), rule)
        yield Line(f"Friedman 1e6, 64 leaves, {name} x: seconds", timed(fit)[0])
    yield Line("Friedman 1e6, Tree(): seconds", timed(partial(_fit, frame, pr.Tree()))[0])
    for formula, columns in (FORMULA, 9), ("y ~ x4", 2):
        for tree in rule, pr.Tree():
            peak = peak_memory(partial(_fit, frame, tree, formula)) / (8 * columns * len(frame))
            yield Line(f"Memory over {columns} columns, {tree}", peak, most=3)


@workload
def automatic_size():
    for rule in pr.Tree, pr.OptimalTree:
        for name, design in (DESIGNS | SURFACES).items():
            ratio, best = size_regret(rule, design, replications=100)
            work = f"{rule.__name__}(), {name}: ISE over the best fixed size's"
            yield Line(work, ratio, f"best with {best} leaves", most=1.3)
