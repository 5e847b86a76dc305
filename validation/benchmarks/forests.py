"""Forests beside their peers: speed, memory and accuracy."""

import time
from functools import partial

import numpy as np
import pandas as pd

import partreg as pr
from validation import real_tables
from validation.benchmarks.harness import Line, peak_memory, race, timed, workload
from validation.benchmarks.trees import FORMULA
from validation.calibration.forest_designs import HINGE, as_arrays
from validation.designs import friedman

LEVELS = np.array([0.1, 0.5, 0.9])


def _once(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def _pinball(y, quantiles):
    errors = y[:, np.newaxis] - np.asarray(quantiles)
    return np.mean(errors * (LEVELS - (errors < 0)), axis=0)


def _in_r(code, **values):
    from validation.live_r import r

    return r(f"colnames(x) <- colnames(new) <- seq_len(ncol(x))\n{code}", **values)


@workload
def speed():
    import ydf
    from quantile_forest import RandomForestQuantileRegressor
    from sklearn.ensemble import RandomForestRegressor

    frame = friedman(110_000)
    train, new = frame[:100_000], frame[100_000:]
    x, new_x = (np.ascontiguousarray(part.drop(columns="y")) for part in (train, new))
    y, new_y = train.y.to_numpy(), new.y.to_numpy()
    ours, res = timed(partial(pr.fit, FORMULA, train, partition=pr.Forest(100, 3, 5)), budget=3)
    options = {"max_features": 3, "min_samples_leaf": 5, "n_jobs": -1, "random_state": 0}
    learner = ydf.RandomForestLearner(
        "y", ydf.Task.REGRESSION, num_trees=100, num_candidate_attributes=3, max_depth=-1
    )
    peers = {
        "scikit-learn": _once(partial(RandomForestRegressor(100, **options).fit, x, y)),
        "ydf": _once(partial(learner.train, train, verbose=0)),
    }
    times = {name: seconds for name, (seconds, _) in peers.items()}
    errors = {
        "ydf": peers["ydf"][1].predict(new),
        "scikit-learn": peers["scikit-learn"][1].predict(new_x),
    }
    for name, call in {
        "ranger": "ranger::ranger(x = x, y = y, min.bucket = 5, verbose = FALSE",
        "grf": "grf::regression_forest(x, y, honesty = FALSE, ci.group.size = 1",
    }.items():
        call += ", num.trees = 100, mtry = 3)"
        code = f"t <- system.time(f <- {call})[[3]]; list(t = t, p = predict(f, new)$predictions)"
        found = _in_r(code, x=x, y=y, new=new_x)
        times[name], errors[name] = found["t"][0], found["p"]
    errors = {name: np.mean((new_y - values) ** 2) for name, values in errors.items()}
    error = np.mean((new_y - res.predict(new)) ** 2)
    assert error < 1.1 * errors["scikit-learn"]
    detail = ", ".join(f"{name} {times[name]:.3g} s ({errors[name]:.3f})" for name in times)
    detail = f"partreg {ours:.3g} s (squared error {error:.3f}), {detail}"
    yield Line("Friedman 1e5, 100 trees", min(times.values()) / ours, detail, least=3)
    yield race(
        "Means for 1e4 rows",
        partial(res.predict, new),
        "scikit-learn",
        partial(peers["scikit-learn"][1].predict, new_x),
        lambda mine, peer: np.testing.assert_array_less(0.99, np.corrcoef(mine, peer)[0, 1]),
        target=2,
    )
    # By default the peer keeps one row of each leaf, which is quicker and noisier than all of them.
    for kept, label, target in (None, "all", 3), (1, "one", None):
        peer = RandomForestQuantileRegressor(100, max_samples_leaf=kept, **options).fit(x, y)
        yield race(
            f"Three quantiles for 1e4 rows; the peer keeps {label} of a leaf's rows",
            partial(res.quantile, LEVELS, new),
            "quantile-forest",
            partial(peer.predict, new_x, quantiles=list(LEVELS)),
            lambda *both: np.testing.assert_allclose(
                *(_pinball(new_y, q) for q in both), rtol=0.15
            ),
            target,
        )


@workload
def effects():
    rng = np.random.default_rng(2027)
    (y, x, d, _), (_, new, _, truth) = (as_arrays(HINGE, rng, n) for n in (20_000, 10_000))
    model = pr.PartitionRegression(y, x, partition=pr.Forest(500), treatment=d)
    ours, res = timed(model.fit)
    peer = _in_r(
        """t <- system.time(f <- grf::causal_forest(x, y, d, num.trees = 500, seed = 1))[[3]]
        list(t = t, p = predict(f, new)$predictions)""",
        x=x,
        y=y,
        d=d,
        new=new,
    )
    detail = f"partreg {ours:.3g} s, grf {peer['t'][0]:.3g} s"
    yield Line("Effect forest, 2e4 rows, 500 trees", peer["t"][0] / ours, detail, least=4)
    mine, theirs = (np.mean((found - truth) ** 2) for found in (res.predict(new), peer["p"]))
    yield Line("Its squared error over grf's", mine / theirs, f"{mine:.4f}, {theirs:.4f}", most=1.1)


@workload
def accuracy():
    """Three-fold errors on real tables. The peers get levels as codes or dummies, as suits them."""
    from quantile_forest import RandomForestQuantileRegressor
    from sklearn.ensemble import RandomForestRegressor

    ratios = []
    for described in real_tables.TABLES:
        (x, y), losses = real_tables.table(*described), np.zeros((3, 4))
        codes = x.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
        for test in np.arange(len(y)) % 3 == np.arange(3)[:, np.newaxis]:
            # A level that only the held-out rows have counts as a gap.
            known = x.apply(
                lambda c, t=test: c.where(c.isin(c[~t])) if c.dtype == "category" else c
            )
            model = pr.PartitionRegression(
                y[~test], x[~test], partition=pr.Forest(), missing="keep"
            )
            res = model.fit()
            found = [(res.predict(known[test]), res.quantile(LEVELS, known[test]))]
            for table in codes.to_numpy(float), pd.get_dummies(x).to_numpy(float):
                rows, options = (table[~test], y[~test]), {"n_jobs": -1, "random_state": 0}
                means = RandomForestRegressor(200, max_features=1 / 3, **options).fit(*rows)
                spread = RandomForestQuantileRegressor(**options).fit(*rows)
                found.append(
                    (means.predict(table[test]), spread.predict(table[test], list(LEVELS)))
                )
            losses += [[np.mean((y[test] - m) ** 2), *_pinball(y[test], q)] for m, q in found]
        ratios.append(losses[0] / losses[1:])
        yield Line(
            f"{described[1]}: squared error",
            ratios[-1][:, 0].max(),
            str(ratios[-1].max(0)[1:].round(2)),
        )
    means = np.exp(np.log(ratios).mean(axis=0)).max(axis=0)
    yield Line("Squared error over scikit-learn's, geometric mean", means[0], most=1)
    for level, mean in zip(LEVELS, means[1:], strict=True):
        yield Line(f"Pinball loss at {level} over quantile-forest's", mean, most=1)


def _memory(name, frame, rule):
    fit = partial(pr.fit, FORMULA, frame, partition=rule)
    peak, res = peak_memory(fit), fit()
    trees = res._fitted.trees
    allowed = 3 * frame.to_numpy().nbytes + 24 * sum(map(len, trees.nodes)) + 4 * trees.rows.size
    detail = f"{res.settings}: {peak / 1e6:,.0f} MB"
    return Line(f"{name}: peak over its allowance", peak / allowed, detail, most=1)


@workload
def memory():
    yield _memory("Friedman 1e5", friedman(100_000), pr.Forest(100, 3, 5))
    yield _memory("The same, 10 trees with leaves of 50", friedman(100_000), pr.Forest(10, 3, 50))


@workload
def million_rows():
    import resource

    rng, frame = np.random.default_rng(0), friedman(1_000_000)
    frame = frame.assign(**{f"x{axis}": rng.random(len(frame)) for axis in range(9, 21)})
    formula = "y ~ " + " + ".join(frame.columns.drop("y"))
    pr.fit(formula, frame[:1000], partition=pr.Forest())
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds, res = _once(partial(pr.fit, formula, frame, partition=pr.Forest()))
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6
    detail = f"{res.settings}, peak grew by {grown:.2f} GB, R-squared {res.rsquared:.3f}"
    yield Line("Friedman 1e6 with 20 predictors: seconds", seconds, detail)
