"""Every rule and results method, through each interface and on inputs of awkward shapes.

These lines have no targets. Each gives the worst of its times in seconds, and then all of them in
milliseconds, so that a slow interface or input stands out from its neighbours.
"""

import io
import time
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl

import partreg as pr
from partreg.sklearn import PartitionRegressor
from validation.benchmarks.harness import Line, timed, workload

LARGE = 10**7
WIDE = 20
# The same work at every size, and the number of predictors.
FIXED = [
    (pr.Edges(np.linspace(0.02, 0.98, 49).tolist()), 1),
    (pr.EqualCount(50), 1),
    (pr.Cubic(1 / 30), 2),
    (pr.Gessaman(30), 2),
    (pr.Voronoi(50), 2),
    (pr.Tree(64), 2),
    (pr.OptimalTree(max_depth=2, thresholds=32), 2),
]
AUTOMATIC = [
    (pr.EqualCount(), 1),
    (pr.KSpacing(), 1),
    (pr.KThreshold(weight=np.cosh), 1),
    (pr.Dyadic(), 1),
    (pr.Cubic(), 2),
    (pr.Gessaman(), 2),
]
# At ten million rows these take seconds, so they get one input.
SLOW = [(pr.Voronoi(), 1), (pr.Voronoi(), 2), (pr.Tree(), 2)]
SHAPES = {
    "sorted": lambda x: x[:, np.argsort(x[0])],
    "tied": lambda x: np.floor(20 * x**2) / 20,
    "heavy": lambda x: (1 - x) ** -0.5 / 10,
}


def frame(n, d, shape=None):
    rng = np.random.default_rng(0)
    x = rng.random((d, n))
    x = x if shape is None else SHAPES[shape](x)
    y = np.sin(6 * x[:2]).sum(axis=0) + rng.normal(size=n)
    return pd.DataFrame({"y": y, **{f"x{axis}": values for axis, values in enumerate(x)}})


def formula(data):
    return "y ~ " + " + ".join(name for name in data.columns if name.startswith("x"))


def once(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def seconds(function, n):
    """Time a call, only once if it is large."""
    return timed(function, budget=0.03)[0] if n < LARGE else once(function)


def report(work, times):
    detail = ", ".join(f"{name} {float(f'{1e3 * value:.2g}'):g}" for name, value in times.items())
    return Line(work, max(times.values()), detail)


def cell_table(data, rule, **options):
    return pr.fit(formula(data), data, partition=rule, **options).cells


def _ways_in(n, d):
    """Return a function of a rule for each interface, and for each shape of input."""
    data = frame(n, d)
    x, y = np.ascontiguousarray(data.iloc[:, 1:]), data["y"].to_numpy()
    return {
        "pandas": partial(cell_table, data),
        "arrays": lambda rule: pr.PartitionRegression(y, x, partition=rule).fit().cells,
        "polars": partial(cell_table, pl.DataFrame(dict(data.items()))),
        "sklearn": lambda rule: PartitionRegressor(rule).fit(x, y),
        **{shape: partial(cell_table, frame(n, d, shape)) for shape in SHAPES},
    }


def _rules(n, rules):
    for d in (1, 2):
        ways = _ways_in(n, d)
        for rule in (rule for rule, predictors in rules if predictors == d):
            for warm_up in _ways_in(1000, d).values():
                warm_up(rule)
            times = {name: seconds(partial(way, rule), n) for name, way in ways.items()}
            name = "Edges" if isinstance(rule, pr.Edges) else rule
            yield report(f"{name}, {n:,} x {d}", times)


def _methods(results, new):
    """Return the methods in an order in which each pays only for what it adds."""
    return {
        "cells": lambda: results.cells,
        "summary": lambda: str(results.summary()),
        "predict": lambda: results.predict(new),
        "smooth": lambda: results.predict(new, smooth=True),
        "intervals": lambda: results.get_prediction(new[:1000]).conf_int(),
        "band": results.conf_band,
        "linearity": lambda: results.test_polynomial(1),
        "quantiles": lambda: results.cell_quantiles([0.25, 0.5, 0.75]),
        "diagnostics": results.diagnostics,
        "save": lambda: results.save(io.BytesIO()),
    }


def _results(n):
    data, rng, many = frame(n, 1), np.random.default_rng(1), min(3000, n // 10)
    data = data.assign(w=rng.random(n) + 0.5, g=rng.integers(0, many, n))
    fits = {
        "default": {},
        "degree 2": {"degree": 2},
        "weights": {"weights": "w"},
        "a control": {"controls": "w"},
        f"{many:,} cells": {"partition": pr.EqualCount(many)},
        f"{many:,} clusters": {"cluster": "g"},
    }
    for name, options in fits.items():
        # Results cache their parts, so a small size is timed on its second fit.
        for _ in range(1 + (n < LARGE)):
            start = time.perf_counter()
            results = pr.fit("y ~ x0", data, **options)
            times = {"fit": time.perf_counter() - start}
            for method, call in _methods(results, data).items():
                if method != "quantiles" or "controls" not in options:
                    times[method] = once(call)
        yield report(f"Results, {name}, {n:,} rows", times)


def _wide(n):
    # Ten million rows of this many predictors would crowd an ordinary machine's memory.
    axes = WIDE if n < LARGE else 8
    data = frame(n, axes)
    rules = [pr.Voronoi(50), pr.Tree(64), pr.Cubic(0.5 if axes < WIDE else 1.0)]
    times = {type(r).__name__: seconds(partial(cell_table, data, r), n) for r in rules}
    controls = list(data.columns[2:])
    times["as controls"] = seconds(lambda: pr.fit("y ~ x0", data, controls=controls).cells, n)
    return report(f"Wide, {n:,} x {axes}", times)


@workload
def small_rules():
    for n in (1000, 100_000):
        yield from _rules(n, FIXED + AUTOMATIC + SLOW)
        yield _wide(n)


@workload
def small_results():
    for n in (1000, 100_000):
        yield from _results(n)


@workload
def large_fixed():
    yield from _rules(LARGE, FIXED)
    yield _wide(LARGE)


@workload
def large_automatic():
    yield from _rules(LARGE, AUTOMATIC)


@workload
def large_slow():
    for rule, d in SLOW:
        cell_table(frame(100_000, d), rule)
        time_taken = once(partial(cell_table, frame(LARGE, d), rule))
        yield report(f"{rule}, {LARGE:,} x {d}", {"pandas": time_taken})


@workload
def large_results():
    yield from _results(LARGE)


@workload
def local_dask():
    rules = [pr.EqualCount(50), pr.EqualCount(), pr.KSpacing(), pr.Dyadic(6), pr.Tree(64)]
    for n in (1000, 100_000, LARGE):
        for shape in (None, *SHAPES):
            lazy = dd.from_pandas(frame(n, 1, shape), npartitions=8)
            times = {str(rule): seconds(partial(cell_table, lazy, rule), n) for rule in rules}
            yield report(f"Dask, {n:,} rows, {shape or 'uniform'}", times)
