"""Effects, jumps, sorts, scorecards, counts, surveys, bands and forests, through each interface.

The lines are like those of ``features``. Each time runs from the input to the task's answer, on a
table of loans with a long-tailed and tied x, skewed noise, rare events and unequal groups.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit

import partreg as pr
from partreg.sklearn import PartitionRegressor, PartitionTransformer
from validation.benchmarks.features import LARGE, SMALL, on_dask, report, seconds, seconds_in_r
from validation.benchmarks.harness import Line, workload

CUTOFF = 25
# These options name columns, which the interface of arrays takes as they are.
COLUMNS = "treatment controls absorb cluster weights freq_weights trials strata"


def loans(n):
    rng = np.random.default_rng(7)
    x, z = rng.lognormal(3, 0.8, n).round(2), rng.gamma(2, size=n)
    curve = np.log1p(x) + (x >= CUTOFF) / 2
    firm, year = np.floor(rng.random(n) ** 3 * n / 50), rng.integers(0, 12, n)
    treated, tries = rng.random(n) < 0.2, 1 + rng.poisson(4, n)
    columns = {
        "x": x,
        "z": z,
        "gappy": np.where(rng.random(n) < 0.08, np.nan, x),
        "y": curve * (1 + treated / 4) + z / 3 + rng.exponential(1 + np.sqrt(x) / 5),
        "bad": rng.random(n) < expit(1 - curve),
        "claims": rng.poisson(curve / 3 * np.exp(np.sin(firm) / 2 + year / 20)),
        "late": rng.binomial(tries, expit(1 - curve / 2)),
        "tries": tries,
        "treated": treated,
        "took": rng.random(n) < 0.2 + 0.5 * (x >= CUTOFF),
        "firm": firm,
        "year": year,
        "month": np.floor(np.sqrt(rng.random(n) * n / 30)),
        "region": firm % 5,
        "w": rng.lognormal(size=n),
    }
    return pd.DataFrame(columns).astype(float)


@dataclass(frozen=True)
class Task:
    """A fit and a question to it, in Python and then in R. Its answer is a column of numbers."""

    formula: str
    options: dict[str, Any]
    answer: Any
    in_r: str
    dask: bool = False
    arrays: bool = True
    sklearn: dict[str, Any] = field(default_factory=dict)
    large: bool = True


def cells(fit):
    return fit.cells.se


def band(fit):
    return fit.conf_band().upper


def encode(rule, x, y):
    return PartitionTransformer(rule, output="woe", family="logit").fit_transform(x, y)


SHARP = pr.EqualCount(breaks=[CUTOFF])
MONOTONE = pr.OptimalTree(8, monotone="auto", honest=False)
TASKS = {
    "band": Task("y ~ x", {}, band, "conf_band(partreg(%s))", dask=True),
    "band, 2 predictors": Task("y ~ x + z", {}, band, "conf_band(partreg(%s))", dask=True),
    "test_bound": Task(
        "y ~ x",
        {},
        lambda fit: fit.test_bound(lower=0).statistic,
        "test_bound(partreg(%s), lower = 0)",
        dask=True,
    ),
    "fit_polynomial": Task(
        "y ~ x",
        {"controls": "z"},
        lambda fit: fit.fit_polynomial(2).bse,
        "vcov(fit_polynomial(partreg(%s, controls = ~z), 2))",
        dask=True,
    ),
    "treatment": Task(
        "y ~ x",
        {"treatment": "treated"},
        lambda fit: fit.average(),
        "average(partreg(%s, treatment = treated))",
    ),
    "treatment, tree": Task(
        "y ~ x + z",
        {"treatment": "treated", "partition": pr.Tree(16)},
        cells,
        "cells(partreg(%s, tree(16), treatment = treated))",
    ),
    "jump": Task(
        "y ~ x",
        {"partition": SHARP},
        lambda fit: fit.jump().se,
        f"jump(partreg(%s, equal_count(breaks = {CUTOFF})))",
    ),
    "jump, fuzzy and clustered": Task(
        "y ~ x",
        {"partition": SHARP, "cluster": "firm"},
        lambda fit: fit.jump(fuzzy="took").se,
        f"jump(partreg(%s, equal_count(breaks = {CUTOFF}), cluster = firm), fuzzy = took)",
        arrays=False,
    ),
    "sort": Task(
        "y ~ x",
        {"partition": pr.EqualCount(5, within="month", weighted=False), "weights": "w"},
        lambda fit: fit.spread(),
        "spread(partreg(%s, equal_count(5, within = 'month', weighted = FALSE), weights = w))",
        arrays=False,
    ),
    "absorbed Poisson": Task(
        "claims ~ x",
        {"partition": pr.EqualCount(10), "family": "poisson", "absorb": ["firm", "year"]},
        cells,
        "cells(partreg(%s, equal_count(10), family = 'poisson', absorb = ~ firm + year))",
    ),
    "missing kept": Task(
        "y ~ gappy",
        {"missing": "keep"},
        cells,
        "cells(partreg(%s, missing = 'keep'))",
        sklearn={"fit": PartitionRegressor().fit},
    ),
    "freq_weights": Task(
        "y ~ x",
        {"freq_weights": "tries"},
        cells,
        "cells(partreg(%s, freq_weights = tries))",
        dask=True,
        sklearn={"fit": PartitionRegressor().fit, "sample_weight": "tries"},
    ),
    "trials": Task(
        "late ~ x",
        {"family": "logit", "trials": "tries"},
        cells,
        "cells(partreg(%s, family = 'logit', trials = tries))",
    ),
    "strata": Task(
        "y ~ x",
        {"weights": "w", "strata": "region", "cluster": "firm"},
        cells,
        "cells(partreg(%s, weights = w, strata = region, cluster = firm))",
    ),
    "monotone scorecard": Task(
        "bad ~ gappy",
        {"partition": MONOTONE, "family": "logit", "missing": "keep"},
        lambda fit: fit.scorecard().woe,
        "scorecard(partreg(%s, optimal_tree(8, monotone = 'auto', honest = FALSE), "
        "family = 'logit', missing = 'keep'))",
        sklearn={"fit": partial(encode, MONOTONE)},
    ),
    "isotonic": Task(
        "y ~ x",
        {"partition": pr.Isotonic()},
        lambda fit: fit.cells.estimate,
        "cells(partreg(%s, isotonic()))",
        sklearn={"fit": PartitionRegressor(pr.Isotonic()).fit},
    ),
    "forest": Task(
        "y ~ x + z + year",
        {"partition": pr.Forest(50)},
        lambda fit: fit.mse_resid,
        "residuals(partreg(%s, forest(50)))",
        dask=True,
        sklearn={"fit": PartitionRegressor(pr.Forest(50)).fit},
        large=False,
    ),
    "forest, treatment": Task(
        "y ~ x + z + year",
        {"partition": pr.Forest(50), "treatment": "treated"},
        lambda fit: fit.average(),
        "average(partreg(%s, forest(50), treatment = treated))",
        large=False,
    ),
}


def ways_in(task, data):
    """Return a call that does the task, for each interface in Python that can."""
    response, *predictors = task.formula.replace("~", "+").split(" + ")
    x, y = np.ascontiguousarray(data[predictors]), data[response].to_numpy()
    named = {name: task.options[name] for name in COLUMNS.split() if name in task.options}

    def arrays(names):
        return {option: data[name].to_numpy() for option, name in names.items()}

    def from_frame(frame):
        return task.answer(pr.fit(task.formula, frame, **task.options))

    columns = {name: column.to_numpy() for name, column in data.items()}
    ways = {
        "pandas": partial(from_frame, data),
        "polars": partial(from_frame, pl.DataFrame(columns)),
    }
    if task.arrays:
        options = task.options | arrays(named)
        ways["arrays"] = lambda: task.answer(pr.PartitionRegression(y, x, **options).fit())
    if task.dask:
        ways["Dask"] = partial(from_frame, on_dask(data[[response, *predictors, *named.values()]]))
    if sides := dict(task.sklearn):
        ways["sklearn"] = partial(sides.pop("fit"), x, y, **arrays(sides))
    return ways


def lines(n):
    data, tasks = loans(n), {name: task for name, task in TASKS.items() if task.large or n < LARGE}
    jobs = {name: task.in_r % f"{task.formula}, rows" for name, task in tasks.items()}
    from_r = seconds_in_r(data, jobs)
    for name, task in tasks.items():
        # The rehearsal compiles the kernels, and checks that the interfaces agree.
        answers = {way: call() for way, call in ways_in(task, data[:100_000]).items()}
        for way in answers.keys() & {"polars", "arrays"}:
            np.testing.assert_allclose(answers[way], answers["pandas"], rtol=1e-8)
        times = {way: seconds(call, n) for way, call in ways_in(task, data).items()}
        yield report(f"{name}, {n:,} rows", times | {"R": from_r[name]})


@workload
def small():
    for n in SMALL:
        yield from lines(n)


@workload
def large():
    yield from lines(LARGE)


@workload
def first_run():
    """The seconds that each task spends compiling, if it is the first thing ever run."""
    for name in TASKS:
        code = f"""
import time
task, data = TASKS[{name!r}], loans(2000)
for _ in range(2):
    start = time.process_time()
    task.answer(pr.fit(task.formula, data, **task.options))
    print(time.process_time() - start)
"""
        with tempfile.TemporaryDirectory() as cache:
            env = os.environ | {"NUMBA_CACHE_DIR": cache}
            printed = subprocess.check_output([sys.executable, "-c", code], env=env)
        first, second = map(float, printed.split())
        yield Line(f"First run ever: {name}", first - second, most=10)
