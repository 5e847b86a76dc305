"""Every rule, fit and method, through each interface and on inputs of awkward shapes.

These lines have no targets. Each gives the worst of its times in seconds, and then all of them in
milliseconds, so that a slow interface or input stands out from its neighbours.
"""

import io
import time
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
from matplotlib.figure import Figure

import partreg as pr
from partreg.sklearn import PartitionRegressor, PartitionTransformer
from validation.benchmarks.calling_r import in_r
from validation.benchmarks.harness import Line, timed, workload

SCRIPT = Path(__file__).with_suffix(".R")
SMALL, LARGE = (1000, 100_000), 10**7
WIDE = 20
EDGES = np.linspace(0.02, 0.98, 49).tolist()
# Each rule in R and in Python, by the number of predictors.
RULES = {
    1: {
        "edges(1:49 / 50)": pr.Edges(EDGES),
        "equal_count(50)": pr.EqualCount(50),
        "equal_count()": pr.EqualCount(),
        "k_spacing()": pr.KSpacing(),
        "k_threshold(weight = cosh)": pr.KThreshold(weight=np.cosh),
        "dyadic()": pr.Dyadic(),
        "voronoi()": pr.Voronoi(),
    },
    2: {
        "cubic(1 / 30)": pr.Cubic(1 / 30),
        "cubic()": pr.Cubic(),
        "gessaman(30)": pr.Gessaman(30),
        "gessaman()": pr.Gessaman(),
        "voronoi(50)": pr.Voronoi(50),
        "voronoi()": pr.Voronoi(),
        "tree(64)": pr.Tree(64),
        "tree()": pr.Tree(),
        "optimal_tree(max_depth = 2, thresholds = 32)": pr.OptimalTree(max_depth=2, thresholds=32),
    },
}
SHAPES = {
    "uniform": lambda x: x,
    "sorted": lambda x: x[:, np.argsort(x[0])],
    "tied": lambda x: np.floor(20 * x**2) / 20,
    "heavy": lambda x: (1 - x) ** -0.5 / 10,
}
# Options in R and in Python. Dask takes those of the first table.
FITS = {
    "default": ("", {}),
    "degree 2": ("degree = 2", {"degree": 2}),
    "spline": ("degree = 3, smoothness = 3", {"degree": 3, "smoothness": 3}),
    "weights": ("weights = w", {"weights": "w"}),
    "a control": ("controls = ~w", {"controls": "w"}),
    "many cells": ("equal_count(3000)", {"partition": pr.EqualCount(3000)}),
    "many clusters": ("cluster = g", {"cluster": "g"}),
    "two-way clusters": ("cluster = ~ g + h", {"cluster": ["g", "h"]}),
}
FITS_IN_MEMORY = {
    "absorbed": ("absorb = ~ g + h", {"absorb": "g + h"}),
    "HAC": ("cov_type = 'HAC'", {"cov_type": "HAC"}),
    "logit": ("family = 'logit'", {"family": "logit"}),
    "median": ("quantile = 0.5", {"quantile": 0.5}),
}
# In an order in which each pays only for what it adds.
METHODS = {
    "cells": ("cells(fit)", lambda fit, _: fit.cells),
    "summary": ("summary(fit)", lambda fit, _: str(fit.summary())),
    "predict": ("predict(fit, rows)", lambda fit, rows: fit.predict(rows).sum()),
    "smooth": (
        "predict(fit, rows, smooth = TRUE)",
        lambda fit, rows: fit.predict(rows, smooth=True).sum(),
    ),
    "resid": ("residuals(fit)", lambda fit, _: fit.resid.sum()),
    "intervals": (
        "predict(fit, data.frame(x0 = 1:49 / 50), interval = 'confidence')",
        lambda fit, _: fit.get_prediction(EDGES).conf_int(),
    ),
    "band": ("conf_band(fit)", lambda fit, _: fit.conf_band()),
    "linear": ("test_polynomial(fit, 1)", lambda fit, _: fit.test_polynomial(1)),
    "shape": ("test_shape(fit, 'convex')", lambda fit, _: fit.test_shape("convex")),
    "quantiles": ("cell_quantiles(fit)", lambda fit, _: fit.cell_quantiles([0.25, 0.5, 0.75])),
    "cdf": ("cdf(fit, 0, rows)", lambda fit, rows: fit.cdf(0, rows).sum()),
    "diagnostics": ("diagnostics(fit)", lambda fit, _: fit.diagnostics()),
    "conditions": ("conditions(fit)", lambda fit, _: fit.conditions()),
    "plot": ("plot(fit)", lambda fit, _: fit.plot(Figure().subplots())),
    "save": ("write_partreg(fit, 'saved')", lambda fit, _: fit.save(io.BytesIO())),
}
REFUSED = {
    "spline": ["smooth"],
    "a control": ["quantiles", "cdf"],
    "absorbed": ["quantiles", "cdf"],
}


def frame(n, d, shape="uniform"):
    rng = np.random.default_rng(0)
    x = SHAPES[shape](rng.random((d, n)))
    y = np.sin(6 * x[:2]).sum(axis=0) + rng.normal(size=n)
    return pd.DataFrame({"y": y, **{f"x{axis}": values for axis, values in enumerate(x)}})


def on_dask(data):
    return dd.from_pandas(data, npartitions=8).persist()


def formula(data):
    return "y ~ " + " + ".join(name for name in data.columns if name.startswith("x"))


def once(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    if hasattr(result, "compute"):
        result.compute()
    return time.perf_counter() - start


def seconds(function, n):
    """Time a call, only once if it is large."""
    return timed(function, budget=0.03)[0] if n < LARGE else once(function)


def seconds_in_r(data, jobs):
    return dict(zip(jobs, in_r(SCRIPT, data, jobs.values()).seconds, strict=True))


def report(work, times):
    detail = ", ".join(f"{name} {float(f'{1e3 * value:.2g}'):g}" for name, value in times.items())
    return Line(work, max(times.values()), detail)


def cell_table(data, rule, **options):
    return pr.fit(formula(data), data, partition=rule, **options).cells


def _ways_in(data):
    """Return a function of a rule for each interface in Python."""
    x, y = np.ascontiguousarray(data.iloc[:, 1:]), data["y"].to_numpy()
    return {
        "pandas": partial(cell_table, data),
        "arrays": lambda rule: pr.PartitionRegression(y, x, partition=rule).fit().cells,
        "polars": partial(cell_table, pl.DataFrame(dict(data.items()))),
        "sklearn": lambda rule: PartitionRegressor(rule).fit(x, y),
        "Dask": partial(cell_table, on_dask(data)),
    }


def _rules(data, rules, label):
    n, ways = len(data), _ways_in(data)
    calls = {name: f"cells(partreg({formula(data)}, rows, {name}))" for name in rules}
    from_r = seconds_in_r(data, calls)
    for name, rule in rules.items():
        cell_table(data[:100_000], rule)
        times = {way: seconds(partial(call, rule), n) for way, call in ways.items()}
        yield report(f"{name}, {n:,} x {data.shape[1] - 1}, {label}", times | {"R": from_r[name]})


def _all_rules(n):
    for d, rules in RULES.items():
        for shape in SHAPES:
            yield from _rules(frame(n, d, shape), rules, shape)
    # Ten million rows of more predictors would crowd an ordinary machine's memory.
    axes = WIDE if n < LARGE else 8
    wide = {"cubic(0.9)": pr.Cubic(0.9), "voronoi(50)": pr.Voronoi(50), "tree(64)": pr.Tree(64)}
    yield from _rules(frame(n, axes), wide, "wide")


def _methods(name, rows, options):
    start = time.perf_counter()
    fit = pr.fit("y ~ x0", rows, **options)
    times = {"fit": time.perf_counter() - start}
    for method, (_, call) in METHODS.items():
        if method not in REFUSED.get(name, ()):
            times[method] = once(call, fit, rows)
    return times


def _results(n):
    data, rng = frame(n, 1), np.random.default_rng(1)
    groups = {"g": rng.integers(0, min(3000, n // 10), n), "h": rng.integers(0, 50, n)}
    data = data.assign(w=rng.random(n) + 0.5, **groups)
    for name, (in_r_terms, options) in (FITS | FITS_IN_MEMORY).items():
        if name == "many cells" and n < 100_000:
            continue
        rows = data.assign(y=1.0 * (data.y > 0)) if name == "logit" else data
        _methods(name, rows[:100_000], options)
        found = {"pandas": _methods(name, rows, options)}
        if name in FITS:
            found["Dask"] = _methods(name, on_dask(rows), options)
        calls = {method: METHODS[method][0] for method in [*found["pandas"]][1:]}
        fit = f"fit <- partreg({', '.join(filter(None, ['y ~ x0', 'rows', in_r_terms]))})"
        found["R"] = seconds_in_r(rows, {"fit": fit, **calls})
        for way, times in found.items():
            yield report(f"Results, {name}, {n:,} rows, {way}", times)


def _others(n):
    """Time what has no place above: groups, wide controls, growth, encoding and sequences."""
    data = frame(n, 9).assign(g=np.arange(n) % 4)
    x, y, controls = data.x0.to_numpy(), data.y.to_numpy(), [f"x{axis}" for axis in range(1, 9)]
    jobs = {
        "groups": (
            "test_groups(partreg(y ~ x0, rows, by = g))",
            lambda: pr.fit("y ~ x0", data, by="g").compare(),
        ),
        "8 controls": (
            f"cells(partreg(y ~ x0, rows, controls = ~ {' + '.join(controls)}))",
            lambda: pr.fit("y ~ x0", data, controls=controls).cells,
        ),
        "path": (
            "conditions_path(partreg(y ~ x0, rows))",
            lambda: pr.conditions_path("y ~ x0", data),
        ),
        "encode": (
            "predict(partreg(y ~ x0, rows), type = 'cell')",
            lambda: PartitionTransformer().fit_transform(x[:, np.newaxis], y),
        ),
        "sequence": (
            "predict(update(stable_sequence(5), rows$x0, rows$y), rows$x0)",
            lambda: pr.StableSequence(5).update(x, y).predict(x),
        ),
        "stopping": (
            "cells(update(stable_sequence(5, 'stopping'), rows$x0, rows$y))",
            lambda: pr.StableSequence(5, "stopping").update(x, y).cells,
        ),
    }
    in_python = {name: seconds(call, n) for name, (_, call) in jobs.items()}
    yield report(f"Others, {n:,} rows, Python", in_python)
    calls = {name: call for name, (call, _) in jobs.items()}
    yield report(f"Others, {n:,} rows, R", seconds_in_r(data, calls))


@workload
def small_rules():
    for n in SMALL:
        yield from _all_rules(n)


@workload
def small_results():
    for n in SMALL:
        yield from _results(n)
        yield from _others(n)


@workload
def large_rules():
    yield from _all_rules(LARGE)


@workload
def large_results():
    yield from _results(LARGE)
    yield from _others(LARGE)
