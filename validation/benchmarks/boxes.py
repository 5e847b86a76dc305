"""k-thresholding, Gessaman's rule and cubes: speed, memory, growth and sizes."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import binned_statistic_dd, iqr

import partreg as pr
from validation.benchmarks.harness import Line, peak_memory, race, timed, workload
from validation.designs import DESIGNS


def magnitude(y):
    return 1 + np.abs(y)


def plane(n, shape="uniform"):
    rng = np.random.default_rng(0)
    x = rng.random((2, n))
    x = {
        "uniform": lambda: x,
        "skewed": lambda: x**4,
        "tied": lambda: x.round(2),
        "sorted": lambda: x[:, np.argsort(x[0])],
    }[shape]()
    y = np.sin(6 * x).sum(axis=0) + rng.normal(size=n)
    return pd.DataFrame({"y": y, "x1": x[0], "x2": x[1]})


def cell_table(data, rule, **options):
    return pr.fit(f"y ~ {' + '.join(data.columns[1:])}", data, partition=rule, **options).cells


def _same_means(cells, binned):
    means = binned.statistic.ravel()
    np.testing.assert_allclose(cells["estimate"], means[~np.isnan(means)], atol=1e-10)


def _same_total(data, cells, _):
    # scipy has no equal-count boxes, so only the number of cells and the total can agree.
    assert len(cells) == 900
    np.testing.assert_allclose(cells["estimate"] @ cells["n"], data["y"].sum())


@workload
def grid():
    shapes = ("uniform", "skewed", "tied", "sorted")
    for n, shape in [*((10**6, shape) for shape in shapes), (1000, "uniform"), (10**7, "uniform")]:
        data = plane(n, shape)
        width, columns = 1.001 / 30, [data["x1"].to_numpy(), data["x2"].to_numpy()]
        peer = partial(binned_statistic_dd, columns, data["y"], bins=30, range=[(0, 1.001)] * 2)
        target = 3 if n >= 10**6 else None
        for rule, agree in [
            (pr.Cubic(width, 0), _same_means),
            (pr.Gessaman(30), partial(_same_total, data)),
        ]:
            work = f"30 x 30 {type(rule).__name__}, n = {n:,}, {shape}"
            yield race(work, partial(cell_table, data, rule), "scipy", peer, agree, target)


def _rules(n):
    """Each rule at a number of cells that does not depend on n, and its predictors."""
    return {
        "KThreshold, weighted": (pr.KThreshold(n / 25, magnitude), ["x1"]),
        "Gessaman": (pr.Gessaman(30), ["x1", "x2"]),
        "Gessaman, weighted": (pr.Gessaman(30, magnitude), ["x1", "x2"]),
        "Cubic": (pr.Cubic(1 / 30), ["x1", "x2"]),
        "Cubic, optimal offset": (pr.Cubic(1 / 30, "optimal"), ["x1"]),
    }


@workload
def growth():
    small, large = plane(400_000), plane(4_000_000)
    for name in _rules(1):
        costs = []
        for data in (small, large):
            rule, predictors = _rules(len(data))[name]
            fit = partial(cell_table, data[["y", *predictors]], rule)
            costs.append((timed(fit, budget=0.3)[0], peak_memory(fit)))
        (short, little), (long, much) = costs
        columns = 8 * len(large) * (1 + len(predictors))
        yield Line(f"{name}: peak memory over the columns used", much / columns, most=3)
        yield Line(f"{name}: time for 10 times the rows", long / short, f"{long:.3g} s", most=15)
        yield Line(f"{name}: memory for 10 times the rows", much / little, most=11)


@workload
def options():
    data = plane(10**6)
    for rule in (pr.Gessaman(30), pr.Cubic(1 / 30)):
        flat, linear = (timed(partial(cell_table, data, rule, degree=p))[0] for p in (0, 1))
        work = f"{type(rule).__name__}, n = 1,000,000: degree 1 over degree 0"
        yield Line(work, linear / flat, f"{linear:.3g} s", most=3)
    for rule in (pr.Gessaman(), pr.Cubic()):
        yield Line(f"{rule}, n = 1,000,000: seconds", timed(partial(cell_table, data, rule))[0])


def _curve(design):
    def draw(rng):
        data, new = design.draw(rng), design.quantile(rng.random((4000, 1)))
        return data[["x"]].to_numpy(), data["y"].to_numpy(), new, design.truth(new[:, 0])

    return draw


def _surface(n, d, distribution, truth, noise):
    def draw(rng):
        x, new = (getattr(rng, distribution)(size=(rows, d)) for rows in (n, 4000))
        return x, truth(*x.T) + noise * rng.normal(size=n), new, truth(*new.T)

    return draw


def _waves(a, b):
    return np.sin(6 * a) + np.cos(4 * b)


def _twist(a, b, c):
    return np.sin(3 * a * b) + c


# name: (draw, degree, replications, the least and greatest fixed size to compare with)
SIZE_DESIGNS = {
    **{name: (_curve(design), 0, 60, 4, 100) for name, design in DESIGNS.items()},
    "2-D, n = 2,000": (_surface(2000, 2, "random", _waves, 1), 0, 30, 3, 14),
    "2-D, n = 2,000, degree 1": (_surface(2000, 2, "random", _waves, 1), 1, 30, 1, 7),
    "2-D normal x": (_surface(2000, 2, "normal", lambda a, b: np.tanh(a) * b, 0.5), 0, 30, 4, 30),
    "2-D, n = 500,000": (_surface(500_000, 2, "random", _waves, 1), 0, 3, 16, 48),
    "3-D, n = 4,000": (_surface(4000, 3, "random", _twist, 0.5), 0, 30, 2, 9),
}
AT_SIZE = {
    pr.KThreshold(weight=magnitude): lambda x, y, size: pr.KThreshold(
        magnitude(y).sum() / size, magnitude
    ),
    pr.Gessaman(): lambda x, y, size: pr.Gessaman(size),
    pr.Cubic(): lambda x, y, size: pr.Cubic(
        np.minimum(np.ptp(x, axis=0), 8 * iqr(x, axis=0)) * 1.000001 / size
    ),
}


@workload
def sizes():
    for name, (draw, degree, replications, least, most) in SIZE_DESIGNS.items():
        fixed = np.unique(np.geomspace(least, most, 16).round()).astype(int).tolist()
        for automatic, at_size in AT_SIZE.items():
            if isinstance(automatic, pr.KThreshold) and name not in DESIGNS:
                continue
            rng, errors = np.random.default_rng(2), np.zeros(1 + len(fixed))
            for _ in range(replications):
                x, y, new, truth = draw(rng)
                for i, rule in enumerate([automatic, *(at_size(x, y, size) for size in fixed)]):
                    result = pr.PartitionRegression(y, x, partition=rule, degree=degree).fit()
                    errors[i] += np.mean((result.predict(new) - truth) ** 2)
            work = f"{type(automatic).__name__}, {name}: ISE over the best size's"
            best = errors[1:].argmin()
            assert 0 < best < len(fixed) - 1, f"{work}: compare with a wider range of sizes"
            yield Line(work, errors[0] / errors[1 + best], f"best size {fixed[best]}", most=1.3)
