"""Cell means on one predictor: speed, memory, growth, and the accuracy of the automatic size."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from binsreg import binsreg
from numpy.testing import assert_allclose

import partreg as pr
from validation.benchmarks.harness import Line, peak_memory, race, timed, workload
from validation.designs import DESIGNS, curve
from validation.peers import quietly

FIFTY = pr.EqualCount(50)
LEVELS = (0.1, 0.5, 0.9)


def polars_by_cell(frame, *statistics):
    cell = pl.col("x").qcut(50, allow_duplicates=True).alias("cell")
    return frame.group_by(cell).agg(pl.col("x").min(), *statistics).sort("x")


def polars_means(frame):
    y = pl.col("y")
    return polars_by_cell(frame, y.mean(), (y.std() / pl.len().sqrt()).alias("se"))


def same_means(ours, theirs):
    # polars finds ranks in floating point, so a row or two may sit in the next cell.
    slack = 10 / ours.n.min()
    assert_allclose(ours.estimate, theirs["y"], atol=slack)
    assert_allclose(ours.se, theirs["se"], rtol=slack)


def same_curve(ours, theirs):
    """Check binsreg's dots against our cells, where the two may choose different sizes."""
    dots = theirs.data_plot[0].dots
    gap = np.interp(dots.x, ours.x_mean, ours.estimate) - dots.fit
    assert np.sqrt(np.mean(gap**2)) < 3 * ours.se.mean()


@workload
def equal_count():
    data = curve(1_000_000)[["x", "y"]]
    frame, x, y = pl.from_pandas(data), data.x.to_numpy(), data.y.to_numpy()
    table = pa.Table.from_pandas(data)
    interfaces = {
        "pandas": lambda: pr.fit("y ~ x", data, partition=FIFTY).cells,
        "polars": lambda: pr.fit("y ~ x", frame, partition=FIFTY).cells,
        "Arrow": lambda: pr.fit("y ~ x", table, partition=FIFTY).cells,
        "arrays": lambda: pr.PartitionRegression(y, x, partition=FIFTY).fit().cells,
    }
    for name, ours in interfaces.items():
        work = f"50 cells with errors, 1e6 rows, {name}"
        yield race(work, ours, "polars", lambda: polars_means(frame), same_means, 3)

    def same_quantiles(ours, theirs):
        assert_allclose(ours.estimate, theirs[:, 2:].to_numpy().ravel(), atol=0.01)

    quantiles = [pl.col("y").quantile(q).alias(str(q)) for q in LEVELS]
    yield race(
        "50 cells with three quantiles, 1e6 rows",
        lambda: pr.fit("y ~ x", data, partition=FIFTY).cell_quantiles(LEVELS),
        "polars",
        lambda: polars_by_cell(frame, *quantiles),
        same_quantiles,
        2,
    )


@workload
def other_shapes():
    data = curve(1_000_000, seed=1)[["x", "y"]]
    shapes = {
        "sorted x": data.sort_values("x"),
        "lognormal x": data.assign(x=np.exp(3 * curve(len(data), seed=2).w1)),
        "1e7 rows": curve(10_000_000, seed=1)[["x", "y"]],
    }
    for name, data in shapes.items():
        frame = pl.from_pandas(data)
        yield race(
            f"50 cells with errors, {name}",
            lambda data=data: pr.fit("y ~ x", data, partition=FIFTY).cells,
            "polars",
            lambda frame=frame: polars_means(frame),
            same_means,
        )


@workload
def automatic_size():
    for rows, target in ((1_000, 2), (1_000_000, 20)):
        data = curve(rows)
        yield race(
            f"Automatic size, formula to cell table, {rows:,} rows",
            lambda data=data: pr.fit("y ~ x", data).cells,
            "binsreg",
            lambda data=data: quietly(binsreg, "y", "x", data=data),
            same_curve,
            target,
        )


@workload
def new_process():
    data = "import numpy as np, pandas as pd; x = np.linspace(0, 1, 1000); "
    data += "d = pd.DataFrame({'x': x, 'y': np.sin(6 * x) + np.cos(1e4 * x * x)}); "
    ours = data + "import partreg; print(partreg.fit('y ~ x', d).summary())"
    peer = data + "import binsreg; print(binsreg.binsreg('y', 'x', data=d, noplot=True))"

    # An installed package has bytecode, which a checkout may lack. The first run writes it here.
    bytecode = tempfile.TemporaryDirectory()
    env = os.environ | {"PYTHONPYCACHEPREFIX": bytecode.name, "PYTHONDONTWRITEBYTECODE": ""}

    def run(code):
        return subprocess.check_output([sys.executable, "-c", code], env=env)

    def both_printed(ours, theirs):
        assert b"1,000" in ours and b"1000" in theirs

    work = "New process: import, fit, print"
    yield race(work, lambda: run(ours), "binsreg", lambda: run(peer), both_printed, 1.5, budget=10)
    with bytecode, tempfile.TemporaryDirectory() as cache:
        cold = f"import os; os.environ['NUMBA_CACHE_DIR'] = {cache!r}; {ours}"
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            run(cold)
            seconds.append(time.perf_counter() - start)
    yield Line("First run ever: seconds spent compiling", seconds[0] - seconds[1], most=10)


@workload
def memory_and_growth():
    small, large = (curve(rows)[["x", "y", "w1"]] for rows in (1_000_000, 10_000_000))
    for data in (small, large):
        data["w1"] = np.exp(data["w1"])
    variants = {
        "50 cells": (2, lambda data: pr.fit("y ~ x", data, partition=FIFTY).cells),
        "automatic size": (2, lambda data: pr.fit("y ~ x", data).summary()),
        "weights": (3, lambda data: pr.fit("y ~ x", data, weights="w1").cells),
        "degree 1": (2, lambda data: pr.fit("y ~ x", data, partition=FIFTY, degree=1).cells),
        "quantiles": (
            2,
            lambda data: pr.fit("y ~ x", data, partition=FIFTY).cell_quantiles(LEVELS),
        ),
    }
    times = {}
    for name, (columns, work) in variants.items():
        calls = [lambda data=data, work=work: work(data) for data in (small, large)]
        peaks, times[name] = (
            [peak_memory(call) for call in calls],
            [timed(call)[0] for call in calls],
        )
        yield Line(f"{name}: peak memory over the columns used", peaks[0] / (8e6 * columns), most=3)
        if name == "50 cells":
            yield Line(
                f"{name}: time for 10 times the rows", times[name][1] / times[name][0], most=15
            )
            yield Line(f"{name}: memory for 10 times the rows", peaks[1] / peaks[0], most=11)
    yield Line(
        "Degree 1 over degree 0, 1e6 rows", times["degree 1"][0] / times["50 cells"][0], most=3
    )


def size_accuracy(design, replications, rule=pr.EqualCount, degree=0, sizes=range(1, 80)):
    """Return the automatic size's mean integrated squared error over the best fixed size's."""
    points = pd.DataFrame({"x": design.quantile((np.arange(4000) + 0.5) / 4000)})
    truth = design.truth(points.x.to_numpy())
    samples = [design.draw(np.random.default_rng([7, seed])) for seed in range(replications)]

    def error(partition):
        fits = (pr.fit("y ~ x", data, partition=partition, degree=degree) for data in samples)
        return np.mean([np.mean((fit.predict(points).to_numpy() - truth) ** 2) for fit in fits])

    chosen = np.median([len(pr.fit("y ~ x", data, degree=degree).cells) for data in samples[:20]])
    near = {round(chosen * factor) for factor in np.geomspace(0.5, 2, 15)}
    return error(rule()) / min(error(pr.EqualCount(k)) for k in sizes if k in near)


@workload
def size_choice():
    for name, design in DESIGNS.items():
        yield Line(f"Error over the best size's: {name}", size_accuracy(design, 1000), most=1.1)
        spacing = size_accuracy(design, 100, pr.KSpacing)
        yield Line(f"The same with KSpacing: {name}", spacing, most=1.3)
        yield Line(f"The same with degree 1: {name}", size_accuracy(design, 100, degree=1))
